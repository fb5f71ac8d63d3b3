// Chooses how the nodes divide a model: which of them share a stage, and which are better left idle.
#pragma once

#include <span>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// By rank: its stage, counted from 1, or 0 if it is idle.
using Grouping = std::vector<uint32_t>;

Grouping grouping_of(const ModelSpec& spec, const Plan& plan);

// In these, `nodes` is in rank order.

// Each rank is a stage. The root's is the last, so that the logits need not travel.
Plan split_by_layers(Shares shares);

// The shares for stages, whose links carry too little to matter.
Shares shares_for_stages(const ModelConfig& config, std::span<const NodeFacts> nodes);

// The plan with the best forecast among those that fit in memory. The `last` grouping, and then `by_rows`,
// stays unless another is clearly faster, or one node alone is any faster. Only that one is taken at the
// price of a useful context. A node with a GPU shares no stage, here or in `by_rows`.
Plan best_split(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& by_rows,
                const Shares& for_stages, const Grouping& last, size_t preferred_context);

}  // namespace bramble
