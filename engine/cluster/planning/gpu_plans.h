// What a node's GPU takes. A GPU works only in a stage that is its node's alone, since an exchange would
// bring the work back to the CPU four times a layer.
#pragma once

#include <span>

#include "engine/cluster/planning/memory_budget.h"

namespace bramble {

// Of the GPU's own memory. It holds only the sequence in use.
MemoryNeed gpu_memory_need(const ModelConfig& config, const Slice& slice);

// In these, `nodes` is in rank order, and they change nothing if no node has a GPU. A GPU keeps room for
// config.context, or if that is 0 for a good one that is no less than `preferred_context`.

// Sets Plan::gpu_layers to as many as each GPU holds.
Plan with_gpu_layers(const ModelConfig& config, std::span<const NodeFacts> nodes, Plan plan,
                     size_t preferred_context);

// Each node with a GPU gets a stage of its own. Those come last, so that the fastest has the head.
Plan with_gpus_apart(std::span<const NodeFacts> nodes, Plan plan);

// The same, and each GPU gets all the layers that it holds, the fastest first. The shares of `plan` divide
// the rest.
Plan with_gpus_filled(const ModelConfig& config, std::span<const NodeFacts> nodes, Plan plan,
                      size_t preferred_context);

// The longest context that all GPUs hold.
size_t gpu_context(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan);

}  // namespace bramble
