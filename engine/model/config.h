// All that a rank must know of a model besides the weights.
#pragma once

#include <vector>

#include "engine/formats/model_description.h"

namespace bramble {

constexpr size_t max_batch_size = 512;
constexpr size_t max_context = size_t{1} << 21;
// Beyond this a CPU takes too long over a prompt for a default to be worth the memory.
constexpr size_t largest_default_context = 32768;
constexpr size_t max_spare_positions = size_t{1} << 26;

struct ModelConfig {
  ModelSpec spec;
  std::vector<WeightType> types;  // [layers][roles]
  size_t context = 0;
  size_t batch_size = 0;
  size_t spare_positions = 0;  // that the cached sequences may hold together, beyond the context

  // As the weights are read and travel.
  WeightType type_of(TensorId id) const;
  // As a rank holds a matrix.
  WeightType held_type_of(const TensorSpec& tensor) const;
};

ModelConfig config_of(const ModelDescription& model, bool keeps_draft_head = false);

// For an embedding model or a reranker. Throws ModelError, saying which it is.
[[noreturn]] void refuse_to_write_text(const ModelDescription& model);

// For a config from the network. Throws std::invalid_argument.
void validate(const ModelConfig& config);

}  // namespace bramble
