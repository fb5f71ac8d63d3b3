// Rotary position embedding. One batch's sines and cosines serve every layer and head.
#pragma once

#include <vector>

#include "engine/model/config.h"

namespace bramble {

class Rope {
 public:
  explicit Rope(const ModelConfig& config);

  // Makes `token` of the batch stand at `position`.
  void place(size_t token, size_t position);

  // `out` always has pair i at i and i + head_size / 2. Queries and keys only meet each other, so the order
  // is free, and this way a model gives the same bits from GGUF, which permutes them, as from safetensors.
  void rotate(size_t token, const float* head, float* out) const;

 private:
  const Hyperparameters& hyper_;
  size_t pairs_;
  std::vector<float> cosines_;  // [batch][pairs]
  std::vector<float> sines_;
};

}  // namespace bramble
