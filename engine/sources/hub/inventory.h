// Which models the download cache holds, and which files belong to each. Nothing here writes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/sources/hub/name.h"

namespace bramble::hub {

// All that the cache holds under one name: its refs, and what unfinished downloads have left for it.
struct CachedModel {
  enum class State { unfinished, tokenizer_only, damaged, whole };

  Name name;
  State state = State::unfinished;
  std::string fault;           // if it is damaged
  std::string model_file;      // its GGUF or the first part, within a snapshot; empty for safetensors
  std::filesystem::path path;  // its file or folder if it is whole; else the folder of any config.json

  std::vector<std::filesystem::path> refs;
  // Files and links that no other model uses. None is reached through a link within the snapshots.
  std::vector<std::filesystem::path> own_files;

  uint64_t bytes = 0;           // of all its files, wherever they lie
  uint64_t freeable_bytes = 0;  // that deleting `own_files` gives back
  uint64_t linked_bytes = 0;    // that lie behind links, as into Hugging Face's cache
};

struct Inventory {
  std::vector<CachedModel> models;
  std::vector<std::string> failures;  // a message for each folder that could not be read
};

Inventory take_inventory(const std::filesystem::path& cache_dir);

// The models of one repository, whatever else `repository` says. Throws std::filesystem::filesystem_error.
std::vector<CachedModel> cached_models(const std::filesystem::path& cache_dir, const Name& repository);

// A link in place of one of the repository's own folders or of its lock, which takes it out of the cache.
std::optional<std::filesystem::path> find_linked_folder(const std::filesystem::path& cache_dir,
                                                        const Name& repository);

}  // namespace bramble::hub
