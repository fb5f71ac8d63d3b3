// A float strip times float inputs: widen, then one fused multiply-add per column, in column order.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

// Weights lie in two halves, as layout.h says, and a KV cache simply as [columns][32].
enum class Columns { in_halves, in_order };

struct FloatStrip {
  const void* weights;
  size_t columns;
};

// Maps the lines of a window of memory, taken in order, to those of the next window, taken as four streams.
inline const std::byte* in_next_window(const std::byte* address) {
  constexpr size_t window = 16384;
  const size_t offset = reinterpret_cast<uintptr_t>(address) % window;
  const size_t line = offset / line_bytes;
  return address - offset + window + line % 4 * (window / 4) + line / 4 * line_bytes;
}

template <class Isa, WeightType Type, Columns Order, size_t Vectors, size_t Tokens>
[[gnu::flatten, gnu::noinline]] void float_tile(const FloatStrip& strip, size_t first_row,
                                                const float* const* inputs, float* out, size_t out_stride) {
  using Floats = typename Isa::Floats;
  constexpr size_t weight_bytes = Type == WeightType::f32 ? 4 : 2;
  constexpr size_t stride = strip_rows * weight_bytes;
  const std::byte* weights = static_cast<const std::byte*>(strip.weights) + first_row * weight_bytes;
  Floats sums[Tokens][Vectors] = {};
  const auto add_column = [&](const std::byte* lines, size_t column) {
    Floats rows[Vectors];
    unrolled<Vectors>([&](auto v) {
      const std::byte* source = lines + v.value * Isa::lanes * weight_bytes;
      if constexpr (Type == WeightType::f32) rows[v.value] = Isa::load(source);
      if constexpr (Type == WeightType::f16) rows[v.value] = Isa::load_f16(source);
      if constexpr (Type == WeightType::bf16) rows[v.value] = Isa::load_bf16(source);
    });
    unrolled_grid<Vectors, Tokens>(
        [&](size_t v, size_t t) { sums[t][v] = fma_by<Isa>(rows[v], inputs[t][column], sums[t][v]); });
  };
  constexpr bool has_halves = Order == Columns::in_halves;
  const size_t half_bytes = (strip.columns + 1) / 2 * stride;
  size_t column = 0;
  // With loads of its own for each half, a Zen 5 reads a tenth faster.
  for (; has_halves && Tokens == 1 && column + 1 < strip.columns; column += 2, weights += stride) {
    const std::byte* ahead = ahead_in_two_streams<Isa>(weights, column / 2 * stride, half_bytes);
    for (size_t line = 0; line < stride; line += line_bytes) {
      __builtin_prefetch(ahead + line);
      __builtin_prefetch(ahead + half_bytes + line);
    }
    add_column(weights, column);
    add_column(weights + half_bytes, column + 1);
  }
  // With halves, the steps lead into the second and back by turns.
  auto step = static_cast<ptrdiff_t>(has_halves ? half_bytes : stride);
  for (; column < strip.columns; ++column) {
    for (size_t line = 0; line < stride; line += line_bytes) {
      constexpr bool by_streams = Isa::prefers_streams && Tokens <= 4 && !has_halves;
      constexpr size_t distance = Isa::prefetch_distance / (has_halves ? 2 : 1);
      __builtin_prefetch(by_streams ? in_next_window(weights + line) : weights + line + distance);
    }
    add_column(weights, column);
    weights += step;
    if constexpr (has_halves) step = ptrdiff_t{stride} - step;
  }
  unrolled_grid<Vectors, Tokens>(
      [&](size_t v, size_t t) { store(out + t * out_stride + first_row + v * Isa::lanes, sums[t][v]); });
}

// The widest tile whose sums, weights and one input fit the registers.
template <class Isa>
consteval size_t float_tile_vectors(size_t tokens) {
  size_t vectors = strip_rows / Isa::lanes;
  while (vectors * (tokens + 1) + 1 > Isa::registers) vectors /= 2;
  return vectors;
}

// out[token * out_stride + row] for 32 rows.
template <class Isa, WeightType Type, Columns Order = Columns::in_halves>
void multiply_strip(const FloatStrip& strip, const float* const* inputs, size_t tokens, float* out,
                    size_t out_stride) {
  for_each_tile<Isa::float_tile_tokens>(tokens, [&](size_t first, auto size) {
    constexpr size_t vectors = float_tile_vectors<Isa>(size.value);
    for (size_t row = 0; row < strip_rows; row += vectors * Isa::lanes) {
      float_tile<Isa, Type, Order, vectors, size.value>(strip, row, inputs + first, out + first * out_stride,
                                                        out_stride);
    }
  });
}

template <class Isa>
void multiply_floats(WeightType type, const std::byte* weights, size_t columns, const float* const* inputs,
                     size_t tokens, float* out) {
  using enum WeightType;
  const auto multiply = type == f32   ? multiply_strip<Isa, f32>
                        : type == f16 ? multiply_strip<Isa, f16>
                                      : multiply_strip<Isa, bf16>;
  multiply({weights, columns}, inputs, tokens, out, strip_rows);
}

}  // namespace
}  // namespace bramble
