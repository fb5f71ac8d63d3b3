// What a rank needs for a model besides the weights, summed from its blocks' costs.
#pragma once

#include "engine/model/plan.h"

namespace bramble {

// For each position of a sequence.
size_t state_bytes_per_position(const ModelSpec& spec, const Slice& slice);

// These two are floats for each token of a batch.
size_t scratch_columns(const ModelSpec& spec, const Slice& slice);
// The scratch, the residual, the activations and the logits.
size_t working_columns(const ModelSpec& spec, const Slice& slice);

}  // namespace bramble
