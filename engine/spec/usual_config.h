// Turns what most config.json files of transformers say into keys. These throw std::invalid_argument.
#pragma once

#include "engine/io/checked_json.h"
#include "engine/spec/model_keys.h"

namespace bramble {

void convert_usual_config(const CheckedJson& config, ModelKeys& keys);

// For the families that need them.
void convert_experts(const CheckedJson& config, const char* width_key, ModelKeys& keys);
// `absent` is the window where the file has no such member, or 0; a null one means no window.
void convert_sliding_window(const CheckedJson& config, uint64_t absent, ModelKeys& keys);
// Wherever this version of transformers puts it.
CheckedJson rope_setting(const CheckedJson& config, const std::string& key);

}  // namespace bramble
