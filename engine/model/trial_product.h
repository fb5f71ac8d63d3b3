// Multiplies strips of weights by zeros, only to time it.
#pragma once

#include <vector>

#include "engine/model/activation.h"

namespace bramble {

class TrialProduct {
 public:
  TrialProduct(const KernelSet& kernels, size_t columns, size_t most_tokens)
      : kernels_(kernels),
        columns_(columns),
        blocks_(most_tokens * Activation::block_stride(columns)),
        floats_(most_tokens * Activation::float_stride(columns)) {
    for (size_t token = 0; token < most_tokens; ++token) {
      block_rows_.push_back(&blocks_[token * Activation::block_stride(columns)]);
      float_rows_.push_back(&floats_[token * Activation::float_stride(columns)]);
    }
  }
  TrialProduct(const TrialProduct&) = delete;

  void run(WeightType type, const std::byte* strip, size_t tokens) const {
    StripOutput out;
    if (is_quantized(type)) {
      kernels_.multiply_quantized(type, strip, columns_, block_rows_.data(), tokens, out.rows[0]);
    } else {
      kernels_.multiply_floats(type, strip, columns_, float_rows_.data(), tokens, out.rows[0]);
    }
  }

  const float* zeros(size_t token) const { return float_rows_[token]; }

 private:
  const KernelSet& kernels_;
  size_t columns_;
  std::vector<InputBlock> blocks_;
  std::vector<float> floats_;
  std::vector<const InputBlock*> block_rows_;
  std::vector<const float*> float_rows_;
};

}  // namespace bramble
