#include "engine/sources/ollama/size.h"

#include <set>

#include "engine/io/checked_json.h"
#include "engine/io/file.h"
#include "engine/sources/ollama/store.h"

namespace bramble::ollama {
namespace {

namespace fs = std::filesystem;

void add_blobs(const fs::path& store, const CheckedJson& manifest, std::set<fs::path>& blobs) {
  std::vector<CheckedJson> layers = manifest["layers"].items();
  if (manifest["config"].is_object()) layers.push_back(manifest["config"]);
  for (const CheckedJson& layer : layers) {
    const std::string digest = layer["digest"].string("");
    if (!digest.empty()) blobs.insert(blob_path(store, digest));
  }
}

std::set<fs::path> blobs_of(const fs::path& store, const CheckedJson& manifest) {
  std::set<fs::path> blobs;
  add_blobs(store, manifest, blobs);
  for (const CheckedJson& child : manifest["manifests"].items()) {
    if (!child["layers"].items().empty()) {
      add_blobs(store, child, blobs);
    } else if (const fs::path blob = blob_path(store, child["digest"].string()); is_file(blob)) {
      add_blobs(store, CheckedJson::load(blob), blobs);
    }
  }
  return blobs;
}

}  // namespace

uint64_t stored_bytes(std::string_view name) {
  const StoredManifest found = find_manifest(name);
  const std::set<fs::path> blobs =
      naming_file(found.path, [&] { return blobs_of(found.store, CheckedJson::load(found.path)); });
  uint64_t bytes = 0;
  for (const fs::path& blob : blobs) {
    std::error_code absent;
    const uint64_t size = fs::file_size(blob, absent);
    if (!absent) bytes += size;
  }
  return bytes;
}

}  // namespace bramble::ollama
