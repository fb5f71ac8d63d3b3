// Where Ollama keeps its manifests and blobs.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace bramble::ollama {

struct StoredManifest {
  std::filesystem::path store;
  std::filesystem::path path;
};

// `name` is [[HOST/]NAMESPACE/]NAME[:TAG], in any case. Throws ModelError.
StoredManifest find_manifest(std::string_view name);

// The file need not exist. Throws std::invalid_argument for a bad digest, and ModelError if this user may not
// read the file.
std::filesystem::path blob_path(const std::filesystem::path& store, const std::string& digest);

}  // namespace bramble::ollama
