// What lists of models say of one.
#pragma once

#include <cstdint>
#include <string>

#include "engine/formats/model_description.h"

namespace bramble {

struct ModelSummary {
  std::string name;
  std::string family;       // as GGUF names it
  std::string weight_type;  // of most of its weights, as they are loaded
  std::string digest;       // in hex; changes with its files
  uint64_t parameters = 0;
  uint64_t bytes = 0;  // of its weights in that form
  size_t width = 0;
  size_t trained_context = 0;
};

ModelSummary summarize(const ModelDescription& model);

}  // namespace bramble
