// Models in Ollama's store, which is only ever read.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

struct OllamaModel {
  std::filesystem::path gguf;
  std::vector<std::string> stops;
};

// `name` is [[HOST/]NAMESPACE/]NAME[:TAG], as `ollama list` shows it. Throws ModelError.
OllamaModel find_ollama_model(std::string_view name);

}  // namespace bramble
