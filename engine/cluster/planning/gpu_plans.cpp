#include "engine/cluster/planning/gpu_plans.h"

#include <algorithm>
#include <numeric>

#include "engine/model/blocks/list.h"
#include "engine/model/gpu/gpu_scratch.h"
#include "engine/model/gpu/gpu_weights.h"

namespace bramble {
namespace {

// The fastest first.
std::vector<size_t> ranks_with_gpus(std::span<const NodeFacts> nodes) {
  std::vector<size_t> ranks;
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    if (nodes[rank].info.has_gpu() && !nodes[rank].only_leads) ranks.push_back(rank);
  }
  std::ranges::sort(ranks, {}, [&](size_t rank) { return std::pair(-nodes[rank].speed.gpu_decode, rank); });
  return ranks;
}

// Processes of one machine may have chosen the same card.
uint64_t gpu_memory_of(std::span<const NodeFacts> nodes, size_t rank) {
  const NodeInfo& own = nodes[rank].info;
  return own.gpu.memory / std::ranges::count_if(nodes, [&](const NodeFacts& other) {
           return other.info.machine == own.machine && other.info.gpu.name == own.gpu.name &&
                  other.info.gpu.index == own.gpu.index;
         });
}

// Of `layers`, counted from their end. An integrated GPU shares its memory with the CPU, which has `layers`
// too if `has_the_rest`, and room for a second copy of the cache in any case.
size_t layers_that_fit(const ModelConfig& config, std::span<const NodeFacts> nodes, size_t rank, Range layers,
                       bool is_last, bool has_the_rest, size_t preferred_context) {
  const NodeInfo& info = nodes[rank].info;
  const size_t context = config.context > 0 ? config.context
                                            : std::min(config.spec.trained_context,
                                                       std::max(preferred_context, 2 * useful_context));
  Range possible{0, layers.size()};
  while (possible.size() > 0) {
    const size_t count = possible.end - possible.size() / 2;
    const Range on_gpu{layers.end - count, layers.end};
    const Slice slice({0, 1}, 1, has_the_rest ? layers : on_gpu, is_last, on_gpu);
    const uint64_t bytes = gpu_memory_need(config, slice).with_context(round_up(context, strip_rows));
    const bool fits =
        bytes <= gpu_memory_of(nodes, rank) &&
        (!info.gpu.shares_host_memory || bytes + memory_need(config, slice).with_context(context) <=
                                             info.available_memory + info.held_memory);
    possible = fits ? Range{count, possible.end} : Range{possible.begin, count - 1};
  }
  return possible.begin;
}

}  // namespace

MemoryNeed gpu_memory_need(const ModelConfig& config, const Slice& slice) {
  if (!slice.uses_gpu()) return {};
  MemoryNeed need{GpuWeights::bytes_needed(config, slice), GpuScratch::bytes_needed(config)};
  for (size_t layer = 0; layer < config.spec.layers.size(); ++layer) {
    if (!slice.has_mixer_on_gpu(config.spec, layer)) continue;
    const BlockCost cost = cost_of(config.spec.layers[layer].mixer, slice, config.batch_size);
    need.working += cost.fixed_state_bytes;
    need.per_position += cost.state_bytes;
  }
  return need;
}

Plan with_gpu_layers(const ModelConfig& config, std::span<const NodeFacts> nodes, Plan plan,
                     size_t preferred_context) {
  plan.gpu_layers.clear();
  for (const size_t rank : ranks_with_gpus(nodes)) {
    const Partition partition(config.spec, plan);
    if (partition.group_of(rank).size() != 1) continue;
    plan.gpu_layers.resize(nodes.size());
    plan.gpu_layers[rank] =
        static_cast<uint32_t>(layers_that_fit(config, nodes, rank, partition.layers_of(rank),
                                              partition.slices[rank].is_last(), true, preferred_context));
  }
  return plan;
}

Plan with_gpus_apart(std::span<const NodeFacts> nodes, Plan plan) {
  const std::vector<size_t> ranks = ranks_with_gpus(nodes);
  if (ranks.empty() || nodes.size() == 1) return plan;
  plan.stages.resize(nodes.size());
  auto stage = static_cast<uint32_t>(std::ranges::max(plan.stages) + ranks.size());
  for (const size_t rank : ranks) plan.stages[rank] = stage--;
  return plan;
}

// Shares count thousandths of the layers that a prompt passes. The last stage has the others too.
Plan with_gpus_filled(const ModelConfig& config, std::span<const NodeFacts> nodes, Plan plan,
                      size_t preferred_context) {
  constexpr size_t per_layer = 1000;
  const std::vector<size_t> ranks = ranks_with_gpus(nodes);
  if (ranks.empty()) return plan;
  Shares on_gpus(nodes.size());
  size_t end = config.spec.main_layers();
  size_t left = layers_up_to_last_state(config.spec);
  for (const size_t rank : ranks) {
    end -= layers_that_fit(config, nodes, rank, {0, end}, end == config.spec.main_layers(), false,
                           preferred_context);
    const size_t taken = left - std::min(left, end);
    on_gpus[rank] = static_cast<uint32_t>(taken * per_layer);
    left -= taken;
  }
  const size_t whole = std::accumulate(plan.shares.begin(), plan.shares.end(), size_t{0});
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    plan.shares[rank] = on_gpus[rank] + static_cast<uint32_t>(left * per_layer * plan.shares[rank] / whole);
  }
  return with_gpus_apart(nodes, std::move(plan));
}

size_t gpu_context(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan) {
  size_t context = max_context;
  const Partition partition(config.spec, plan);
  for (const size_t rank : ranks_with_gpus(nodes)) {
    const MemoryNeed need = gpu_memory_need(config, partition.slices[rank]);
    if (need.per_position == 0) continue;
    context =
        std::min<size_t>(context, (gpu_memory_of(nodes, rank) - need.with_context(0)) / need.per_position);
  }
  return context;
}

}  // namespace bramble
