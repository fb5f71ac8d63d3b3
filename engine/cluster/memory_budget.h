// Decides before loading whether a model fits, and how much context does.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "engine/model/config.h"

namespace bramble {

struct NodeMemory {
  std::string name;
  std::string machine;  // ranks on one machine share its memory
  uint64_t available = 0;
};

class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Returns config.context if set, else the largest sensible context that fits. `nodes` is in rank order.
// Throws DoesNotFit with the amounts and the remedies.
size_t fit_context(const ModelConfig& config, std::span<const NodeMemory> nodes);

}  // namespace bramble
