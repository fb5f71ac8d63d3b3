// Causal attention for a few queries of one KV head.
#pragma once

#include "engine/kernels/generic/elementwise.h"
#include "engine/kernels/generic/kv_products.h"

namespace bramble {
namespace {

// Of a softmax over some positions: the largest score, and the sum of exp(score - largest).
struct SoftmaxSum {
  float largest;
  float sum;
};

// Turns the scores from `first` to `end` into softmax terms and the rest, up to `padded`, into zeros.
// Masked scores are overwritten, not multiplied away, because stale keys may give NaN.
template <class Isa>
SoftmaxSum scores_to_terms(float* scores, size_t first, size_t end, size_t padded) {
  using Floats = typename Isa::Floats;
  for (size_t i = 0; i < first; ++i) scores[i] = -__builtin_inff();
  for (size_t i = end; i < padded; ++i) scores[i] = -__builtin_inff();
  Floats maxima = Isa::load(scores);
  for (size_t i = Isa::lanes; i < padded; i += Isa::lanes) maxima = larger(maxima, Isa::load(scores + i));
  const float largest = fold_lanes(maxima, keep_larger);
  Floats sums[16 / Isa::lanes] = {};  // always 16 lanes, so that the order of additions is fixed
  for (float* next = scores; next != scores + padded;) {
    for (Floats& sum : sums) {
      const Floats terms = exp_of_negative<Isa>(Isa::load(next) - largest);
      store(next, terms);
      sum += terms;
      next += Isa::lanes;
    }
  }
  return {largest, fold(sums, add)};
}

template <class Isa>
void merge_segment(SoftmaxSum& total, float* out, SoftmaxSum part, const float* part_out, size_t size) {
  const bool part_leads = part.largest > total.largest;
  const float largest = part_leads ? part.largest : total.largest;
  const float shrink =
      exp_of_negative<Isa>(Isa::splat((part_leads ? total.largest : part.largest) - largest))[0];
  const float total_weight = part_leads ? shrink : 1;
  const float part_weight = part_leads ? 1 : shrink;
  total = {largest, total.sum * total_weight + part.sum * part_weight};
  for (size_t i = 0; i < size; ++i) out[i] = out[i] * total_weight + part_out[i] * part_weight;
}

template <class Isa, class Products>
[[gnu::noinline]] void attend_with(const KvHead& cache, const AttentionQuery* queries, size_t count) {
  const Products products(cache, queries, count);
  alignas(64) float scores[max_attention_queries][score_stride];
  alignas(64) float outputs[max_attention_queries * max_head_size];
  SoftmaxSum totals[max_attention_queries];
  const size_t output_stride = strips_for(cache.head_size) * strip_rows;
  size_t first = SIZE_MAX;
  size_t positions = 0;
  for (size_t q = 0; q < count; ++q) {
    totals[q] = {queries[q].sink, 1};
    first = smaller(first, queries[q].first);
    positions = larger(positions, queries[q].positions);
    for (size_t i = 0; i < cache.head_size; ++i) queries[q].out[i] = 0;
  }

  // Leaving out the start of a segment that no query sees changes no sum, nor which lane adds a term.
  for (size_t start = first / strip_rows * strip_rows, end = 0; start < positions; start = end) {
    end = smaller((start / attention_segment + 1) * attention_segment, positions);
    const size_t padded = strips_for(end - start) * strip_rows;
    const size_t slot = start % cache.capacity;
    const auto sees = [&](size_t q) { return queries[q].positions > start && queries[q].first < end; };
    products.score(slot, end - start, &scores[0][0]);
    SoftmaxSum parts[max_attention_queries];
    for (size_t q = 0; q < count; ++q) {
      if (!sees(q)) continue;
      parts[q] = scores_to_terms<Isa>(scores[q], larger(start, queries[q].first) - start,
                                      smaller(end, queries[q].positions) - start, padded);
    }
    // The cache holds only finite values, so those that a query does not see add nothing.
    products.weigh(slot, end - start, &scores[0][0], outputs, output_stride);
    for (size_t q = 0; q < count; ++q) {
      if (!sees(q)) continue;
      merge_segment<Isa>(totals[q], queries[q].out, parts[q], outputs + q * output_stride, cache.head_size);
    }
  }

  for (size_t q = 0; q < count; ++q) {
    const float inverse = 1 / totals[q].sum;
    for (size_t i = 0; i < cache.head_size; ++i) queries[q].out[i] *= inverse;
  }
}

template <class Isa>
void attend(const KvHead& cache, const AttentionQuery* queries, size_t count) {
  if (cache.type == KvType::q8) return attend_with<Isa, Q8Products<Isa>>(cache, queries, count);
  attend_with<Isa, F16Products<Isa>>(cache, queries, count);
}

}  // namespace
}  // namespace bramble
