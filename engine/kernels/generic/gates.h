// Functions of single values that are built on exp.
#pragma once

#include "engine/kernels/generic/elementwise.h"

namespace bramble {
namespace {

// factor / (1 + exp(-x)), rearranged for negative x so that exp cannot overflow.
template <class Isa, class Floats>
Floats times_sigmoid(Floats factor, Floats x) {
  const auto negative = x < 0.0F;
  const Floats small = exp_of_negative<Isa>(negative ? x : -x);
  return (negative ? factor * small : factor) / (small + 1.0F);
}

template <class Isa>
void apply_gate(Gating gating, float* gates, const float* values, size_t count) {
  using Floats = typename Isa::Floats;
  const Floats limit = Isa::splat(7.0F);
  for (size_t i = 0; i < count; i += Isa::lanes) {
    Floats x = Isa::load(gates + i);
    Floats value = Isa::load(values + i);
    Floats factor = x;
    if (gating == Gating::gelu) {
      // 1 + tanh(y) is 2 sigmoid(2y), and 1.5957691 is 2 sqrt(2 / pi).
      x = x * (x * x * (1.5957691F * 0.044715F) + 1.5957691F);
    } else if (gating == Gating::clamped_silu) {
      factor = smaller(limit, x);  // in this order, NaN stays
      x = factor * 1.702F;
      value = larger(-limit, smaller(limit, value)) + 1.0F;
    } else if (gating == Gating::sigmoid) {
      factor = Isa::splat(1.0F);
    }
    store(gates + i, times_sigmoid<Isa>(factor, x) * value);
  }
}

// x Phi(x) = max(x, 0) - |x| Phi(-|x|). The polynomial is a fit of ln Phi(-t) from 0 to 6, weighted so that
// the result is off by at most 1.2e-7 before rounding. Beyond 6 the second term is below 1e-8.
template <class Isa>
void gelu(float* values, size_t count) {
  using Floats = typename Isa::Floats;
  constexpr float fit[] = {-0.000499440765F, 0.00548727112F, -0.0368416272F,
                           -0.318133622F,    -0.797907174F,  -0.693146706F};
  for (size_t i = 0; i < count; i += Isa::lanes) {
    const Floats x = Isa::load(values + i);
    const Floats t = smaller(bits_as<Floats>(bits_as<typename Isa::Ints>(x) & INT32_MAX), Isa::splat(6.0F));
    Floats logarithm = Isa::splat(1.91794352e-05F);
    for (const float coefficient : fit) logarithm = Isa::fma(logarithm, t, Isa::splat(coefficient));
    const Floats positive = larger(Floats{}, x);  // in this order, NaN stays
    store(values + i, Isa::fma(-t, exp_of_negative<Isa>(logarithm), positive));
  }
}

template <class Isa>
void soft_cap(float* values, size_t count, float cap) {
  using Floats = typename Isa::Floats;
  for (size_t i = 0; i < count; i += Isa::lanes) {
    const Floats x = Isa::load(values + i) * (2 / cap);
    const auto negative = x < 0.0F;
    const Floats small = exp_of_negative<Isa>(negative ? x : -x);
    const Floats size = (1.0F - small) / (1.0F + small) * cap;
    store(values + i, negative ? -size : size);
  }
}

}  // namespace
}  // namespace bramble
