// A model as transformers saves it. These throw ModelError.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "engine/formats/model_description.h"

namespace bramble {

inline constexpr const char* hf_weights_file = "model.safetensors";
inline constexpr const char* hf_index_file = "model.safetensors.index.json";

// The files that an index names.
std::set<std::string> read_hf_shards(const std::filesystem::path& index);

// Fills only the keys and the spec, from config.json and any files of sentence-transformers.
ModelDescription read_hf_settings(const std::filesystem::path& folder);

// Leaves the name and the vocabulary empty.
ModelDescription read_hf_model(const std::filesystem::path& folder);

// Also reads the configurations and the chat template that lie beside the file.
Vocabulary read_hf_vocabulary(const std::filesystem::path& tokenizer_json);

}  // namespace bramble
