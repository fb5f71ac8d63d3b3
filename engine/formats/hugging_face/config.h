// What a Hugging Face config.json means.
#pragma once

#include "engine/formats/model_description.h"
#include "engine/io/checked_json.h"

namespace bramble {

// Fills the architecture, the dimensions and the RoPE settings. Throws std::invalid_argument.
ModelDescription describe_hf_config(const CheckedJson& config);

}  // namespace bramble
