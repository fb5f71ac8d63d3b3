#pragma once

#include <cstdint>
#include <string>

#include "engine/formats/model_description.h"

namespace bramble {

// Stands for a model's weights as a root would send them.
struct ModelId {
  uint64_t high = 0;
  uint64_t low = 0;
  bool worth_caching = false;  // made-up weights are not

  // Of the files that are kept about it.
  std::string file_name() const;
  bool operator==(const ModelId&) const = default;
};

// From the stamps that the files were opened with rather than their contents, so that a root need not read
// what its workers already have.
ModelId identify(const ModelDescription& model);

}  // namespace bramble
