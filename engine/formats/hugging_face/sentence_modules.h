// The files in which sentence-transformers says how a model's states become a vector or a score.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/io/checked_json.h"
#include "engine/spec/model_keys.h"

namespace bramble {

inline constexpr const char* hf_modules_file = "modules.json";

// These throw ModelError, also for a module that is not implemented.

// The other files that read_sentence_modules would read, as paths within the folder.
std::vector<std::string> sentence_module_files(const std::filesystem::path& folder);

// Sets the keys for pooling. `config` is the folder's config.json, which `keys` were made from. It changes
// nothing for a decoder without modules.
void read_sentence_modules(const std::filesystem::path& folder, const CheckedJson& config, ModelKeys& keys);

}  // namespace bramble
