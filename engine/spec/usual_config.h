// Turns what most config.json files of transformers say into keys. These throw std::invalid_argument.
#pragma once

#include "engine/io/checked_json.h"
#include "engine/spec/model_keys.h"

namespace bramble {

// `activation` is the one that the family has.
void convert_usual_config(const CheckedJson& config, std::string_view activation, ModelKeys& keys);

// For the families that need them.
void convert_experts(const CheckedJson& config, const char* width_key, ModelKeys& keys);
// `absent` is the window where the file has no such member, or 0; a null one means no window.
void convert_sliding_window(const CheckedJson& config, uint64_t absent, ModelKeys& keys);
// Whether each layer has full attention; the rest must be of the kind `other`. Without a list of
// layer_types, every `period`th has.
std::vector<bool> full_attention_layers(const CheckedJson& config, std::string_view other, uint64_t period);
// For a model whose other layers have a sliding window.
void convert_windowed_layers(const CheckedJson& config, uint64_t period, ModelKeys& keys);
// A setting that layers of full attention may have their own value of, under `own_key`.
CheckedJson full_layer_setting(const CheckedJson& config, const char* own_key, const char* key);
// Wherever this version of transformers puts it.
CheckedJson rope_setting(const CheckedJson& config, const std::string& key);

}  // namespace bramble
