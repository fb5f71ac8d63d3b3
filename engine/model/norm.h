// RMSNorm of a vector that one rank has whole. Activation has the one that spans the ranks.
#pragma once

#include <span>

#include "engine/model/node.h"

namespace bramble {

float sum_of_squares(const KernelSet& kernels, std::span<const float> values);

// `weights` may be empty.
void apply_norm(const Node& node, std::span<float> values, std::span<const float> weights = {});

}  // namespace bramble
