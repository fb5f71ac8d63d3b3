// What a rank needs for a model besides the weights, summed from its blocks' costs.
#pragma once

#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// For each position of a sequence.
size_t state_bytes_per_position(const ModelConfig& config, const Slice& slice);
// For each sequence and each checkpoint.
size_t fixed_state_bytes(const ModelConfig& config, const Slice& slice);
// See CacheRoom::checkpoint.
size_t checkpoint_positions(const ModelConfig& config);
// What a position of the cache's room may take, as part of a sequence or of a fixed state.
size_t cache_bytes_per_position(const ModelConfig& config, const Slice& slice);

// Floats for each token of a batch.
size_t scratch_columns(const ModelConfig& config, const Slice& slice);
// The scratch, the residual, the activations, the logits, and what undoes a draft.
size_t working_bytes(const ModelConfig& config, const Slice& slice);

}  // namespace bramble
