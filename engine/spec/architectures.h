// The architectures that run. They differ by these values alone.
#pragma once

#include <string_view>

#include "engine/spec/hyperparameters.h"

namespace bramble {

struct Architecture {
  std::string_view name;        // GGUF's general.architecture
  std::string_view model_type;  // Hugging Face's
  RopePairs gguf_rope_pairs;    // safetensors always pair halves
  bool needs_qkv_bias;          // the others have one if the file does
  bool qk_norm;
  bool experts;
};

// These throw std::invalid_argument with the supported names.
const Architecture& architecture_named(std::string_view name);
const Architecture& architecture_of_model_type(std::string_view model_type);

}  // namespace bramble
