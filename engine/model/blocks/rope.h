// Rotary position embedding. One batch's sines and cosines serve every layer and head that has these
// settings.
#pragma once

#include <span>
#include <vector>

#include "engine/spec/rope.h"

namespace bramble {

class Rope {
 public:
  Rope(const RopeSpec& spec, size_t batch_size);

  // Makes `token` of the batch stand at `position`.
  void place(size_t token, size_t position);

  // `out` always has the order of RopePairs::halves. Queries and keys only meet each other, so the order is
  // free, and this way a model gives the same bits from GGUF, which permutes them, as from safetensors.
  void rotate(size_t token, std::span<const float> head, float* out) const;

  // [tokens][pairs]
  std::span<const float> cosines(size_t tokens) const {
    return {cosines_.data(), tokens * frequencies_.size()};
  }
  std::span<const float> sines(size_t tokens) const { return {sines_.data(), tokens * frequencies_.size()}; }

 private:
  RopePairs order_;
  std::vector<float> frequencies_;  // [pairs]
  float magnitude_;
  std::vector<float> cosines_;  // [batch][pairs]
  std::vector<float> sines_;
};

}  // namespace bramble
