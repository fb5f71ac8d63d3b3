#pragma once

#include <cstdint>

#include "engine/formats/model_description.h"

namespace bramble {

// Stands for a model's weights as a root would send them.
struct ModelId {
  uint64_t high = 0;
  uint64_t low = 0;
  bool worth_caching = false;  // made-up weights are not

  bool operator==(const ModelId&) const = default;
};

// From the files' stamps rather than their contents, so that a root need not read what its workers already
// have. Throws ModelError if a file was written to since it was opened.
ModelId identify(const ModelDescription& model);

}  // namespace bramble
