// What happens between the products: quantising, norms' sums and exp.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

// Adding this to a small float rounds it to an integer, ties to even, and leaves that in the low bits.
constexpr float rounder = 0x1.8p23F;

// For x <= 0; within two units in the last place. Zero below -60, which keeps slow subnormals out of the
// sums that follow. NaN stays NaN.
template <class Isa>
typename Isa::Floats exp_of_negative(typename Isa::Floats x) {
  using Floats = typename Isa::Floats;
  const auto negligible = x < -60.0F;
  x = negligible ? Floats{} : x;
  // exp(x) = 2^n * exp(r), with ln 2 in two parts so that n times the first is exact.
  const Floats shifted = Isa::fma(x, Isa::splat(0x1.715476p0F), Isa::splat(rounder));
  const Floats n = shifted - rounder;
  const Floats r = Isa::fma(n, Isa::splat(-0x1.7f7d1cp-20F), Isa::fma(n, Isa::splat(-0x1.62e4p-1F), x));
  constexpr float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  Floats series = Isa::splat(1.0F / 5040);
  for (const float coefficient : taylor) series = Isa::fma(series, r, Isa::splat(coefficient));
  const auto power = bits_as<Floats>((bits_as<typename Isa::Words>(shifted) + 127U) << 23);
  return negligible ? Floats{} : series * power;
}

template <class Isa>
void softmax_terms(const float* values, size_t count, float maximum, float scale, float* out) {
  const auto term = [&](typename Isa::Floats x) { return exp_of_negative<Isa>((x - maximum) * scale); };
  size_t i = 0;
  for (; i + Isa::lanes <= count; i += Isa::lanes) store(out + i, term(Isa::load(values + i)));
  for (; i < count; ++i) out[i] = term(Isa::splat(values[i]))[0];
}

template <class Isa>
float sum_of_squares(const float* values) {
  typename Isa::Floats squares[block_size / Isa::lanes];
  for (auto& square : squares) {
    square = Isa::load(values) * Isa::load(values);
    values += Isa::lanes;
  }
  return fold(squares, add);
}

template <class Isa>
void layer_norm(float* values, size_t count, const float* weights, const float* biases, float epsilon) {
  using Floats = typename Isa::Floats;
  const auto mean_of = [&](const auto& term) {
    Floats sums[block_size / Isa::lanes] = {};  // always 32 lanes, so that the order of additions is fixed
    for (const float* next = values; next != values + count;) {
      for (Floats& sum : sums) {
        sum += term(Isa::load(next));
        next += Isa::lanes;
      }
    }
    return fold(sums, add) / static_cast<float>(count);
  };
  const float mean = mean_of([](Floats x) { return x; });
  const float variance = mean_of([&](Floats x) { return (x - mean) * (x - mean); });
  const float inverse = 1 / __builtin_sqrtf(variance + epsilon);
  for (size_t i = 0; i < count; i += Isa::lanes) {
    const Floats normed = (Isa::load(values + i) - mean) * inverse;
    store(values + i, Isa::fma(normed, Isa::load(weights + i), Isa::load(biases + i)));
  }
}

template <class Isa>
void complete(InputBlock* blocks, size_t count) {
  for (InputBlock* block = blocks; block != blocks + count; ++block) {
    typename Isa::Ints halves[2] = {};
    for (size_t i = 0; i < block_size; i += Isa::lanes) halves[i / 16] += Isa::load_int8(block->codes + i);
    const int32_t sum = fold_lanes(halves[0] + halves[1], add);
    block->value_sum = block->scale * static_cast<float>(sum);
    block->bias = -8 * sum;
    block->first_half_bias = -8 * fold_lanes(halves[0], add);
  }
}

// Sets the scale and the codes.
template <class Isa, size_t Vectors>
[[gnu::always_inline]] inline void round_block(const typename Isa::Floats (&values)[Vectors],
                                               InputBlock& block) {
  using Ints = typename Isa::Ints;
  // Magnitudes order as their bits do, with NaN on top.
  Ints magnitudes{};
  for (const auto& vector : values) magnitudes = larger(magnitudes, bits_as<Ints>(vector) & INT32_MAX);
  const auto largest = bits_as<float>(fold_lanes(magnitudes, keep_larger));
  block.scale = largest / 127;
  // A block too small to invert is all zeros.
  const float inverse = largest > 1e-30F ? 127 / largest : 0;
  Ints rounded[Vectors];
  for (size_t v = 0; v < Vectors; ++v) rounded[v] = bits_as<Ints>(values[v] * inverse + rounder);
  Isa::store_low_bytes(block.codes, rounded);
}

template <class Isa>
void quantize(const float* values, InputBlock& block) {
  typename Isa::Floats vectors[block_size / Isa::lanes];
  for (size_t i = 0; i < block_size; i += Isa::lanes) vectors[i / Isa::lanes] = Isa::load(values + i);
  round_block<Isa>(vectors, block);
  complete<Isa>(&block, 1);
}

// Of values[i] * factors[i]. The blocks are complete only as far as a product with plain bytes needs.
template <class Isa>
void quantize_products(const float* values, const float* factors, size_t blocks, InputBlock* out) {
  for (InputBlock* block = out; block != out + blocks; ++block) {
    typename Isa::Floats products[block_size / Isa::lanes];
    for (auto& product : products) {
      product = Isa::load(values) * Isa::load(factors);
      values += Isa::lanes;
      factors += Isa::lanes;
    }
    round_block<Isa>(products, *block);
    block->bias = 0;
  }
  if constexpr (Isa::template Dot<8, 8>::added_offset != 0) complete<Isa>(out, blocks);
}

}  // namespace
}  // namespace bramble
