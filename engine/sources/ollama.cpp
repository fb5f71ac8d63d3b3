#include "engine/sources/ollama.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <set>

#include "engine/formats/model_description.h"
#include "engine/io/checked_json.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/sources/hub/checksum.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> store_folders() {
  if (const std::string chosen = environment("OLLAMA_MODELS"); !chosen.empty()) return {chosen};
  return {environment("HOME") + "/.ollama/models", "/usr/share/ollama/.ollama/models"};
}

// Below a store's manifests/: NAMESPACE/NAME/TAG, after the host if the name has one.
std::string manifest_name(std::string_view name) {
  const size_t colon = name.find(':', name.rfind('/') + 1);
  const std::string_view model = name.substr(0, colon);
  const std::string_view tag = colon == std::string_view::npos ? "latest" : name.substr(colon + 1);
  return fmt::format("{}{}/{}", model.find('/') == std::string_view::npos ? "library/" : "", model, tag);
}

std::set<fs::path> host_folders(const fs::path& store) {
  std::set<fs::path> folders{store / "manifests"};
  std::error_code absent;
  for (const fs::directory_entry& host : fs::directory_iterator(store / "manifests", absent)) {
    folders.insert(host.path());
  }
  return folders;
}

fs::path blob_path(const fs::path& store, const CheckedJson& layer) {
  constexpr std::string_view prefix = "sha256:";
  const std::string digest = layer["digest"].string();
  if (!digest.starts_with(prefix) || !hub::is_hex(digest.substr(prefix.size()), 64)) {
    refuse("expected a digest of 64 hex digits, found {}", quote(digest));
  }
  fs::path blob = store / "blobs" / ("sha256-" + digest.substr(prefix.size()));
  if (!fs::exists(blob)) {
    refuse("its blob {} is missing; run `ollama pull` for this model again", blob.string());
  }
  return blob;
}

OllamaModel read_manifest(const fs::path& store, const CheckedJson& manifest) {
  OllamaModel model;
  for (const CheckedJson& layer : manifest["layers"].items()) {
    const std::string media_type = layer["mediaType"].string();
    const auto is = [&](const std::string& kind) {
      return media_type == "application/vnd.ollama.image." + kind;
    };
    if (is("model")) {
      model.gguf = blob_path(store, layer);
    } else if (is("params")) {
      const CheckedJson parameters = CheckedJson::load(blob_path(store, layer));
      for (const CheckedJson& stop : parameters["stop"].items()) model.stops.push_back(stop.string());
      model.sampling = read_sampling_advice(parameters, &SamplingKey::name);
    } else if (is("adapter")) {
      refuse("the model has a LoRA adapter, which is not supported; merge it into the weights first");
    } else if (is("system") || is("messages")) {
      spdlog::info("the prompt that Ollama keeps with this model is not used; send it with your messages");
    }
  }
  if (model.gguf.empty()) {
    refuse("the model has no GGUF; Ollama's cloud and tensor-layer models are not supported");
  }
  return model;
}

}  // namespace

OllamaModel find_ollama_model(std::string_view name) {
  const std::string relative = manifest_name(name);
  if (!is_contained_path(relative)) {
    throw ModelError(fmt::format("expected ollama:NAME[:TAG], found {}", quote(name)));
  }
  for (const fs::path store : store_folders()) {
    for (const fs::path& host : host_folders(store)) {
      const fs::path manifest = host / relative;
      if (!is_file(manifest)) continue;
      return naming_file(manifest, [&] { return read_manifest(store, CheckedJson::load(manifest)); });
    }
  }
  throw ModelError(
      fmt::format("found no Ollama model {0} in {1}; run `ollama pull {0}`, or set OLLAMA_MODELS to a "
                  "store that this user can read",
                  name, fmt::join(store_folders(), " or ")));
}

}  // namespace bramble
