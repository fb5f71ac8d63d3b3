// The matrices of an MLP, or of one expert.
#pragma once

#include "engine/model/blocks/block.h"

namespace bramble {

struct MlpWeights {
  MlpWeights(const BlockParts& parts, Gating own_gating, uint32_t expert);
  // Of the one that all tokens use beside the experts.
  MlpWeights(const BlockParts& parts, Gating own_gating);

  // Writes one strip of the gated values for the rows `tokens` of `input`, to the rows `inner_rows` of
  // `inner`.
  void expand(const KernelSet& kernels, size_t strip, const Activation& input,
              std::span<const uint32_t> tokens, Activation& inner,
              std::span<const uint32_t> inner_rows) const;
  // Some strips, for all rows.
  void expand(const Node& node, Range strips, const Activation& input, Activation& inner) const;

  Gating gating;
  Matrix gate, up, down;
  std::span<const float> gate_bias, up_bias, down_bias;  // empty where the model has none
};

}  // namespace bramble
