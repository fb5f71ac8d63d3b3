// Models in Ollama's store, which is only ever read.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/sampling_advice.h"

namespace bramble::ollama {

struct Model {
  std::vector<std::filesystem::path> parts;  // of the GGUF, in order; usually one
  std::vector<std::string> stops;
  SamplingAdvice sampling;
};

// `name` is [[HOST/]NAMESPACE/]NAME[:TAG], as `ollama list` shows it. Throws ModelError.
Model find_model(std::string_view name);

}  // namespace bramble::ollama
