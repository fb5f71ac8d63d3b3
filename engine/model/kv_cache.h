// Keys and values of one rank's KV heads, in f16, for several sequences of tokens. Memory becomes resident as
// positions are used.
#pragma once

#include <array>

#include "engine/cpu/pages.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/config.h"
#include "engine/model/evaluator.h"
#include "engine/model/plan.h"

namespace bramble {

class KvCache {
 public:
  KvCache(const ModelConfig& config, const Share& share);

  static size_t bytes_per_position(const Hyperparameters& hyper, const Share& share);

  // The root's orders. They throw std::invalid_argument rather than use more memory than was planned.
  // See Evaluator::keep.
  void keep(size_t sequence, size_t source, size_t positions);
  // Makes the functions below work on a sequence, at positions below `end`.
  void select(size_t sequence, size_t end);

  // `head` counts from this rank's first KV head.
  KvHead head(size_t layer, size_t head) const { return head_of(*selected_, layer * heads_ + head); }
  void store(size_t layer, size_t head, size_t position, const float* key, const float* value);

 private:
  struct Sequence {
    Pages memory;
    size_t held = 0;  // positions that may be resident
  };

  Sequence& resize(size_t sequence, size_t held);
  KvHead head_of(const Sequence& sequence, size_t index) const;
  template <class Visit>
  void for_each_run(size_t positions, const Visit& visit) const;

  size_t layers_;
  size_t heads_;
  size_t head_size_;
  size_t value_size_;  // head_size in whole strips
  size_t positions_;
  size_t positions_in_all_;
  std::array<Sequence, max_sequences> sequences_;
  const Sequence* selected_;
};

}  // namespace bramble
