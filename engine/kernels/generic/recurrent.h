// Layers that carry a state from token to token. The columns are independent, so they lie in the lanes.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

template <class Isa>
void convolve(const float* weights, size_t taps, const float* inputs, size_t tokens, float* out) {
  for (size_t i = 0; i < tokens * strip_rows; i += Isa::lanes) {
    typename Isa::Floats sum{};
    for (size_t tap = 0; tap < taps * strip_rows; tap += strip_rows) {
      sum = Isa::fma(Isa::load(weights + tap + i % strip_rows), Isa::load(inputs + tap + i), sum);
    }
    store(out + i, sum);
  }
}

// One pass over the state updates it for a token, reads that token's output, and recalls the next one's key.
// The first token's key has a pass of its own with the same sums, so batching changes no bit.
template <class Isa>
[[gnu::flatten]] void delta_rule(float* state, size_t key_size, const DeltaToken* tokens, size_t count,
                                 float* values) {
  using Floats = typename Isa::Floats;
  constexpr size_t vectors = strip_rows / Isa::lanes;
  const auto each_vector = [](const auto& body) {
    unrolled_grid<vectors, 1>([&](size_t v, size_t /*row*/) { body(v, v * Isa::lanes); });
  };
  Floats recalled[vectors] = {};
  for (size_t row = 0; row < key_size; ++row) {
    const float* cells = state + row * strip_rows;
    __builtin_prefetch(cells + Isa::prefetch_distance / sizeof(float));
    each_vector([&](size_t v, size_t column) {
      recalled[v] = fma_by<Isa>(Isa::load(cells + column), tokens[0].key[row], recalled[v]);
    });
  }
  for (size_t t = 0; t < count; ++t, values += strip_rows) {
    const DeltaToken token = tokens[t];
    const float* next_key = tokens[smaller(t + 1, count - 1)].key;
    Floats change[vectors];
    Floats output[vectors] = {};
    each_vector([&](size_t v, size_t column) {
      change[v] = (Isa::load(values + column) - recalled[v] * token.decay) * token.rate;
      recalled[v] = Floats{};
    });
    for (size_t row = 0; row < key_size; ++row) {
      float* cells = state + row * strip_rows;
      const float key = token.key[row];
      const float query = token.query[row];
      const float next = next_key[row];
      each_vector([&](size_t v, size_t column) {
        const Floats cell = fma_by<Isa>(change[v], key, Isa::load(cells + column) * token.decay);
        store(cells + column, cell);
        output[v] = fma_by<Isa>(cell, query, output[v]);
        recalled[v] = fma_by<Isa>(cell, next, recalled[v]);
      });
    }
    each_vector([&](size_t v, size_t column) { store(values + column, output[v]); });
  }
}

}  // namespace
}  // namespace bramble
