#pragma once

#include "engine/formats/synthetic.h"
#include "engine/model/config.h"

namespace bramble {

// Llama 3.1 8B's dimensions, with its matrices in Q4_0.
inline ModelConfig llama_8b() {
  return config_of(synthetic_model("llama-8b", WeightType::q4_0));
}

}  // namespace bramble
