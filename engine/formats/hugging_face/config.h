// What a Hugging Face config.json means.
#pragma once

#include "engine/formats/model_description.h"
#include "engine/io/checked_json.h"

namespace bramble {

// Fills the keys and the spec. Throws std::invalid_argument.
ModelDescription describe_hf_config(const CheckedJson& config);

}  // namespace bramble
