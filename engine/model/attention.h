// Self-attention for one rank's query heads.
#pragma once

#include <vector>

#include "engine/model/activation.h"
#include "engine/model/kv_cache.h"
#include "engine/model/rope.h"

namespace bramble {

class Attention {
 public:
  explicit Attention(const Node& node);

  // Says where the next batch stands.
  void place(size_t sequence, size_t position, size_t tokens);
  KvCache& cache() { return cache_; }

  // Projects `input` and caches its keys and values. Then writes this rank's heads of `output`, whose rows
  // stand for the batch's last tokens.
  void run(size_t layer_index, const Layer& layer, const Activation& input, Activation& output);

 private:
  // Queries of one KV head, numbered token by token and within a token head by head.
  struct Task {
    size_t kv_head;  // counted from this rank's first
    Range heads;     // this rank's query heads that use it
    Range queries;
  };

  void project(const Layer& layer, const Activation& input);
  void cache_key_and_value(size_t layer_index, const Layer& layer, size_t token, size_t kv_head);
  void plan_tasks(size_t tokens, Range kv_heads);
  void attend(size_t layer_index, const Layer& layer, const Task& task, Activation& output) const;
  void prepare_head(const float* projected, size_t head, const std::vector<float>& bias,
                    const std::vector<float>& norm, float* out) const;

  const Node& node_;
  size_t head_size_;
  size_t key_offset_;  // columns of `projected_`; queries come first
  size_t value_offset_;
  size_t stride_;
  std::vector<float> projected_;  // [batch][stride]
  std::vector<Task> tasks_;
  Rope rope_;
  KvCache cache_;
  size_t position_ = 0;
  size_t tokens_ = 0;
};

}  // namespace bramble
