// Models in Ollama's store, which is only ever read.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/sampling_advice.h"

namespace bramble {

struct OllamaModel {
  std::filesystem::path gguf;
  std::vector<std::string> stops;
  SamplingAdvice sampling;
};

// `name` is [[HOST/]NAMESPACE/]NAME[:TAG], as `ollama list` shows it. Throws ModelError.
OllamaModel find_ollama_model(std::string_view name);

}  // namespace bramble
