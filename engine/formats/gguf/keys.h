// A model's settings and vocabulary as the GGUF keys that llama.cpp reads.
#pragma once

#include "engine/formats/gguf/builder.h"
#include "engine/formats/model_description.h"

namespace bramble {

// Throws std::invalid_argument for what GGUF cannot hold.
void set_gguf_keys(const ModelDescription& model, GgufBuilder& out);

}  // namespace bramble
