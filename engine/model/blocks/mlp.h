// The matrices of a SwiGLU block, or of one expert.
#pragma once

#include "engine/model/blocks/block.h"

namespace bramble {

struct MlpWeights {
  MlpWeights(const BlockParts& parts, uint32_t expert);

  // Writes one strip of silu(gate) * up for the rows `tokens` of `input`, to the rows `inner_rows` of
  // `inner`.
  void expand(const KernelSet& kernels, size_t strip, const Activation& input,
              std::span<const uint32_t> tokens, Activation& inner,
              std::span<const uint32_t> inner_rows) const;

  Matrix gate, up, down;
};

}  // namespace bramble
