#include "engine/model/norm.h"

#include <algorithm>
#include <cmath>

namespace bramble {

float sum_of_squares(const KernelSet& kernels, std::span<const float> values) {
  float squares = 0;
  for (; values.size() >= block_size; values = values.subspan(block_size)) {
    squares += kernels.sum_of_squares(values.data());
  }
  if (values.empty()) return squares;
  float padded[block_size] = {};
  std::ranges::copy(values, padded);
  return squares + kernels.sum_of_squares(padded);
}

void apply_norm(const Node& node, std::span<float> values, std::span<const float> weights) {
  const float mean = sum_of_squares(node.kernels, values) / static_cast<float>(values.size());
  const float factor = 1 / std::sqrt(mean + node.spec().norm_epsilon);
  for (float& value : values) value *= factor;
  for (size_t i = 0; i < weights.size(); ++i) values[i] *= weights[i];
}

}  // namespace bramble
