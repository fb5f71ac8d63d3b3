// Where Ollama keeps its manifests and blobs.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace bramble::ollama {

struct StoredManifest {
  std::filesystem::path store;
  std::filesystem::path path;
};

// `name` is [[HOST/]NAMESPACE/]NAME[:TAG], in any case. Throws ModelError.
StoredManifest find_manifest(std::string_view name);

struct StoredNames {
  std::set<std::string> names;    // as `ollama list` shows them
  std::set<std::string> denials;  // for each folder that is closed to this user, a message with the remedy
};

// Of every store and layout that find_manifest searches.
StoredNames stored_names();

// The file need not exist. Throws std::invalid_argument for a bad digest, and ModelError if this user may not
// read the file.
std::filesystem::path blob_path(const std::filesystem::path& store, const std::string& digest);

}  // namespace bramble::ollama
