// Keys and values of one rank's KV heads, in f16. Memory becomes resident as positions are used.
#pragma once

#include "engine/cpu/pages.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

class KvCache {
 public:
  KvCache(const ModelConfig& config, const Share& share);

  static size_t bytes_per_position(const Hyperparameters& hyper, const Share& share);

  // `head` counts from this rank's first KV head.
  KvHead head(size_t layer, size_t head) const;
  void store(size_t layer, size_t head, size_t position, const float* key, const float* value);

 private:
  size_t heads_;
  size_t head_size_;
  size_t value_size_;  // head_size in whole strips
  size_t positions_;
  Pages memory_;
};

}  // namespace bramble
