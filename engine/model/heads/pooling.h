// From the states of a passage's tokens to one vector.
#pragma once

#include <span>

#include "engine/model/plan.h"

namespace bramble {

// The positions whose states count, in a passage of `length` tokens.
inline Range pooled_positions(Pooling method, size_t length) {
  if (method == Pooling::mean) return {0, length};
  return method == Pooling::last ? Range{length - 1, length} : Range{0, 1};
}

// Adds some of the `count` states that count to their mean, which starts as zeros. States are added one by
// one, so how they are divided among calls changes no bit.
inline void add_to_mean(std::span<const float> states, size_t count, std::span<float> mean) {
  const float weight = 1 / static_cast<float>(count);
  for (; !states.empty(); states = states.subspan(mean.size())) {
    for (size_t i = 0; i < mean.size(); ++i) mean[i] += states[i] * weight;
  }
}

}  // namespace bramble
