// A family of models: how its files' keys become a ModelSpec, and what its tensors are called. Each is one
// file in families/, and holds only what differs from the usual. Everything here throws
// std::invalid_argument.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/io/checked_json.h"
#include "engine/spec/model_keys.h"
#include "engine/spec/tensor_conversion.h"
#include "engine/spec/tensor_names.h"

namespace bramble {

// The dimensions of a file's tensor, the row length last; none if the file lacks it.
using TensorDimensions = std::function<std::vector<uint64_t>(const std::string& name)>;

struct Family {
  std::string_view name;                      // GGUF's general.architecture
  std::vector<std::string_view> model_types;  // config.json's
  RopePairs gguf_rope_pairs;                  // safetensors always pair halves
  ModelSpec (*describe)(const ModelKeys& keys);
  // Sets the keys that convert_usual_config does not, from a config.json or its text_config.
  void (*convert_config)(const CheckedJson& config, ModelKeys& keys) = nullptr;
  std::vector<TensorName> tensor_names;
  std::vector<std::pair<const char*, const char*>> key_aliases;  // another writer's name, and llama.cpp's
  std::vector<std::string_view> gguf_tables;                     // of ModelKeys::tables, that llama.cpp reads
  bool has_partial_rope = false;
  bool may_have_draft_head = false;         // whose layer is like the last one with attention
  std::string_view other_name;              // of the architecture, in Ollama's files
  std::string_view activation = "silu";     // as config.json names it
  std::string_view config_defaults = "{}";  // JSON: what transformers assumes for absent members
  // Adds to a GGUF's keys what only its tensors show, and what its writer is known to leave out.
  void (*complete_gguf_keys)(const TensorDimensions& dimensions_of, ModelKeys& keys) = nullptr;
  TensorConversion (*convert_tensor)(const ModelSpec& spec, const TensorSpec& tensor) = nullptr;
  bool is_encoder = false;  // then convert_config sets all the keys
};

// Refuses an unknown one with the supported names.
const Family& family_named(std::string_view name);

// For a transformers config.json.
ModelKeys keys_from_config(const CheckedJson& config);

// Leaves `keys` with what the family read, defaults spelled out. `pairs` is the order in which the file has
// its heads.
ModelSpec describe_model(ModelKeys& keys, RopePairs pairs);

}  // namespace bramble
