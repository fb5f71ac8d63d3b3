// Attention's two products, for each type of KV cache. Both take one segment, from `slot` of the cache on.
#pragma once

#include "engine/kernels/generic/elementwise.h"
#include "engine/kernels/generic/float_product.h"
#include "engine/kernels/generic/quantized_product.h"

namespace bramble {
namespace {

// Padded, so that the queries' rows fall in different cache sets.
constexpr size_t score_stride = attention_segment + 16;

constexpr size_t strips_for(size_t rows) {
  return (rows + strip_rows - 1) / strip_rows;
}

template <class Isa>
class F16Products {
 public:
  F16Products(const KvHead& cache, const AttentionQuery* queries, size_t count)
      : cache_(cache), count_(count) {
    for (size_t q = 0; q < count; ++q) queries_[q] = queries[q].query;
  }

  // scores[query][score_stride], in whole strips.
  void score(size_t slot, size_t positions, float* scores) const {
    for (size_t i = 0; i < positions; i += strip_rows) {
      const FloatStrip keys{cache_.keys + (slot + i) * cache_.head_size * 2, cache_.head_size};
      multiply_strip<Isa, WeightType::f16, Columns::in_order>(keys, queries_, count_, scores + i,
                                                              score_stride);
    }
  }

  // out[query][out_stride] = the values, weighted by terms[query][score_stride].
  void weigh(size_t slot, size_t positions, const float* terms, float* out, size_t out_stride) const {
    const float* rows[max_attention_queries];
    for (size_t q = 0; q < count_; ++q) rows[q] = terms + q * score_stride;
    for (size_t i = 0; i < cache_.head_size; i += strip_rows) {
      const FloatStrip values{cache_.values + (i * cache_.capacity + slot * strip_rows) * 2, positions};
      multiply_strip<Isa, WeightType::f16, Columns::in_order>(values, rows, count_, out + i, out_stride);
    }
  }

 private:
  const KvHead& cache_;
  size_t count_;
  const float* queries_[max_attention_queries];
};

// Some channels of q8 values. Reads as PackedRows does, but has no scales.
template <class Isa, size_t Vectors>
class ValueRows {
 public:
  static constexpr Layout layout{.bits = 8};
  static constexpr size_t vectors = Vectors;
  static constexpr size_t skipped_blocks = 0;

  ValueRows(const std::byte* strip, size_t first_row) : block_(strip + 4 * first_row) {}

  template <class Body>
  [[gnu::flatten]] void for_each_block(size_t blocks, const Body& body) {
    for (size_t i = 0; i < blocks; ++i, block_ += strip_rows * block_size) {
#pragma GCC unroll 16
      for (size_t line = 0; line < strip_rows * block_size; line += line_bytes) {
        if (line % (4 * strip_rows) < 4 * Vectors * Isa::lanes) {
          __builtin_prefetch(block_ + line + Isa::prefetch_distance);
        }
      }
      body(i);
    }
  }

  template <size_t Quad>
  typename Isa::Words codes(size_t v) const {
    return load_as<typename Isa::Words>(block_ + 4 * (Quad * strip_rows + v * Isa::lanes));
  }

 private:
  const std::byte* block_;
};

// The queries and the softmax terms are quantised as any matrix's inputs are. The terms' blocks are fixed by
// absolute position, and a masked term is zero, so batching changes no bit.
template <class Isa>
class Q8Products {
 public:
  Q8Products(const KvHead& cache, const AttentionQuery* queries, size_t count)
      : cache_(cache), count_(count), blocks_(strips_for(cache.head_size)) {
    for (size_t q = 0; q < count; ++q) {
      float padded[max_head_size];
      for (size_t i = 0; i < cache.head_size; ++i) padded[i] = queries[q].query[i];
      for (size_t i = cache.head_size; i < blocks_ * block_size; ++i) padded[i] = 0;
      InputBlock* own = query_blocks_ + q * blocks_;
      for (size_t i = 0; i < blocks_; ++i) quantize<Isa>(padded + i * block_size, own[i]);
      queries_[q] = own;
    }
  }

  void score(size_t slot, size_t positions, float* scores) const {
    constexpr Layout layout = layout_of(WeightType::q8_0);
    constexpr size_t row_block_bytes = layout.group_bytes() / panel_rows;
    for (size_t i = 0; i < positions; i += strip_rows) {
      multiply_layout<Isa, layout>(cache_.keys + (slot + i) * blocks_ * row_block_bytes, nullptr, blocks_,
                                   queries_, count_, scores + i, score_stride);
    }
  }

  void weigh(size_t slot, size_t positions, const float* terms, float* out, size_t out_stride) const {
    const size_t blocks = strips_for(positions);
    InputBlock weights[max_attention_queries][attention_segment / block_size];
    const InputBlock* rows[max_attention_queries];
    for (size_t q = 0; q < count_; ++q) {
      rows[q] = weights[q];
      quantize_products<Isa>(terms + q * score_stride, cache_.value_scales + slot, blocks, weights[q]);
    }
    for (size_t i = 0; i < cache_.head_size; i += strip_rows) {
      const std::byte* strip = cache_.values + i * cache_.capacity + slot * strip_rows;
      for_each_tile<Isa::tile_tokens>(count_, [&](size_t first, auto size) {
        using Rows = ValueRows<Isa, Isa::tile_vectors({.bits = 8}, size.value)>;
        for (size_t row = 0; row < strip_rows; row += Rows::vectors * Isa::lanes) {
          QuantizedTile<Isa, Rows, size.value>::run(Rows(strip, row), blocks, rows + first, 0,
                                                    out + first * out_stride + i + row, out_stride);
        }
      });
    }
  }

 private:
  const KvHead& cache_;
  size_t count_;
  size_t blocks_;  // of a head
  InputBlock query_blocks_[max_attention_queries * max_head_size / block_size];
  const InputBlock* queries_[max_attention_queries];
};

}  // namespace
}  // namespace bramble
