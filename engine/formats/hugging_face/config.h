// What a Hugging Face config.json means.
#pragma once

#include "engine/formats/io/checked_json.h"
#include "engine/formats/model_description.h"

namespace bramble {

// Fills the architecture, the dimensions and the RoPE settings. Throws std::invalid_argument.
ModelDescription describe_hf_config(const CheckedJson& config);

}  // namespace bramble
