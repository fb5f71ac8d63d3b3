// Functions of single values that are built on the sigmoid.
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
