#pragma once

#include "engine/model/config.h"

namespace bramble {

// Llama 3.1 8B's dimensions, all in Q4_0.
inline ModelConfig llama_8b() {
  ModelDescription model;
  model.hyper = {.width = 4096,
                 .ffn_width = 14336,
                 .layers = 32,
                 .heads = 32,
                 .kv_heads = 8,
                 .head_size = 128,
                 .vocab_size = 128256,
                 .trained_context = 131072,
                 .rope_frequencies = std::vector<float>(64, 1)};
  for (const TensorId id : tensor_ids(model.hyper)) model.tensors[id].type = WeightType::q4_0;
  return config_of(model);
}

}  // namespace bramble
