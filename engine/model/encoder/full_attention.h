// Attention in which each token sees its whole passage. So all keys must be there before any token attends,
// and none outlasts its layer.
#pragma once

#include <span>
#include <vector>

#include "engine/model/blocks/block.h"
#include "engine/model/encoder/pack.h"
#include "engine/model/state/kv_cache.h"

namespace bramble {

// One serves all layers in turn. Below, `rows` are the pack's rows for which the Activation has its own.
class FullAttention {
 public:
  FullAttention(const Node& node, const Weights& weights);

  static size_t bytes_needed(const ModelSpec& spec);

  // `pack` must stay as it is while the functions below work on it.
  void begin(const Pack& pack);
  // Keeps the queries, keys and values of these rows.
  void project(uint32_t layer, std::span<const uint32_t> rows, const Activation& input);
  // Once every row of the pack is projected.
  void attend(std::span<const uint32_t> rows, Activation& inner);

 private:
  float* query(size_t head, size_t row) const {
    return queries_.data<float>() + (head * max_rows_ + row) * spec_.head_size;
  }

  const Node& node_;
  const Weights& weights_;
  const AttentionSpec spec_;
  const size_t max_rows_;
  const Pack* pack_ = nullptr;
  Rope rope_;  // placed at every position that a passage can have, as far as `placed_`
  size_t placed_ = 0;
  Pages queries_;  // [head][row][head_size]
  KvCache cache_;  // its positions are the pack's slots
  Workspace workspace_;
  std::vector<Range> runs_;  // of rows that attend together
};

}  // namespace bramble
