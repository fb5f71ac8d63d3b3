#include "engine/sources/ollama/model.h"

#include <spdlog/spdlog.h>

#include "engine/io/checked_json.h"
#include "engine/io/file.h"
#include "engine/io/letter_case.h"
#include "engine/io/parsing.h"
#include "engine/sources/ollama/store.h"

namespace bramble::ollama {
namespace {

namespace fs = std::filesystem;

fs::path layer_blob(const fs::path& store, const CheckedJson& layer) {
  fs::path blob = blob_path(store, layer["digest"].string());
  if (!fs::exists(blob)) {
    refuse("its blob {} is missing; run `ollama pull` for this model again", blob.string());
  }
  return blob;
}

// A list has a manifest for each of Ollama's runners, in place or as a blob, and not all have been pulled.
// These two run GGUFs, the first in llama.cpp's form.
CheckedJson choose_manifest(const fs::path& store, const CheckedJson& list) {
  for (const char* runner : {"llamacpp", "ggml"}) {
    for (const CheckedJson& child : list["manifests"].items()) {
      if (lower_case(child["runner"].string("")) != runner) continue;
      if (!child["layers"].items().empty()) return child;
      const fs::path blob = blob_path(store, child["digest"].string());
      if (is_file(blob)) return CheckedJson::load(blob);
    }
  }
  refuse("Ollama has pulled no GGUF of this model, which would be for its runner llamacpp or ggml");
}

Model read_manifest(const fs::path& store, CheckedJson manifest) {
  if (manifest["mediaType"].string("") == "application/vnd.ollama.manifest.list.v2+json") {
    manifest = choose_manifest(store, manifest);
  }
  Model model;
  for (const CheckedJson& layer : manifest["layers"].items()) {
    const std::string media_type = layer["mediaType"].string();
    const auto is = [&](const std::string& kind) {
      return media_type == "application/vnd.ollama.image." + kind;
    };
    if (is("model")) {
      model.parts.push_back(layer_blob(store, layer));
    } else if (is("params")) {
      const CheckedJson parameters = CheckedJson::load(layer_blob(store, layer));
      for (const CheckedJson& stop : parameters["stop"].items()) model.stops.push_back(stop.string());
      model.sampling = read_sampling_advice(parameters, &SamplingKey::name);
    } else if (is("adapter")) {
      refuse("the model has a LoRA adapter, which is not supported; merge it into the weights first");
    } else if (is("system") || is("messages")) {
      spdlog::info("the prompt that Ollama keeps with this model is not used; send it with your messages");
    }
  }
  if (model.parts.empty()) {
    refuse("the model has no GGUF; Ollama's cloud and tensor-layer models are not supported");
  }
  return model;
}

}  // namespace

Model find_model(std::string_view name) {
  const StoredManifest found = find_manifest(name);
  return naming_file(found.path, [&] { return read_manifest(found.store, CheckedJson::load(found.path)); });
}

}  // namespace bramble::ollama
