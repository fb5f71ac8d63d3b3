#include "engine/cluster/planning/memory_budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "engine/cluster/planning/gpu_plans.h"
#include "engine/model/cost.h"
#include "engine/model/weights.h"

namespace bramble {
namespace {

constexpr size_t smallest_default_context = 512;
constexpr size_t context_unit = 256;
constexpr size_t least_default_idle_positions = 8192;
// The program, the tokenizer and the buffers of a usual batch.
constexpr uint64_t least_working_memory = 100'000'000;

struct Machine {
  std::string name;  // of its first rank
  uint64_t free = 0;
  uint64_t held = 0;
  uint64_t draft = 0;
  MemoryNeed need;

  uint64_t available() const {
    const uint64_t all = free + std::min(held, UINT64_MAX - free);
    return all - std::min(all, draft);
  }
  bool holds(size_t context) const { return need.with_context(context) <= available(); }
  size_t positions_that_fit() const {
    return holds(0) ? (available() - need.with_context(0)) / std::max<uint64_t>(need.per_position, 1) : 0;
  }
};

std::string amount(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  return value < 1e9 ? fmt::format("{:.0f} MB", value / 1e6) : fmt::format("{:.1f} GB", value / 1e9);
}

std::map<std::string, Machine> machines_of(const ModelConfig& config, std::span<const NodeFacts> nodes,
                                           const Plan& plan) {
  const Partition partition(config.spec, plan);
  std::map<std::string, Machine> machines;
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    const NodeInfo& info = nodes[rank].info;
    Machine& machine =
        machines.try_emplace(info.machine, Machine{nodes[rank].name, info.available_memory}).first->second;
    machine.free = std::min(machine.free, info.available_memory);
    machine.held += info.held_memory;
    machine.draft += nodes[rank].draft_bytes;
    machine.need += memory_need(config, partition.slices[rank]);
    if (info.gpu.shares_host_memory) machine.need += gpu_memory_need(config, partition.slices[rank]);
  }
  return machines;
}

[[noreturn]] void refuse(const Machine& machine, size_t context) {
  const MemoryNeed& need = machine.need;
  const size_t fitting = machine.positions_that_fit();
  throw DoesNotFit(fmt::format(
      "the model does not fit in memory: the machine of {} needs {} ({} of weights, {} for a context of {} "
      "tokens, {} to work in) and has {} available{}. {}dd --workers on other machines, use a smaller model "
      "or quantisation (--quantize q4_0 for float weights), or free some memory",
      machine.name, amount(need.with_context(context)), amount(need.weights),
      amount(need.per_position * context), context, amount(need.working), amount(machine.available()),
      machine.draft > 0 ? " beside the draft model" : "",
      fitting > 0 ? fmt::format("Set --max-seq-len to {} or less, a", fitting) : "A"));
}

// In fixed steps, so that a little more or less free memory seldom changes the result.
std::optional<Plan> squeeze(const ModelConfig& config, std::span<const NodeFacts> nodes, Plan plan,
                            size_t context, size_t preferred_context) {
  Shares& shares = plan.shares;
  for (size_t step = 0; step < 200; ++step) {
    plan = with_gpu_layers(config, nodes, plan, preferred_context);
    const auto machines = machines_of(config, nodes, plan);
    bool shrank = false;
    bool has_room = false;
    for (size_t rank = 0; rank < nodes.size(); ++rank) {
      if (machines.at(nodes[rank].info.machine).holds(context)) {
        has_room |= shares[rank] > 0;
      } else {
        shares[rank] -= static_cast<uint32_t>(divide_up(shares[rank], 32));
        shrank = true;
      }
    }
    if (!shrank) return plan;
    if (!has_room) break;
  }
  return std::nullopt;
}

}  // namespace

MemoryNeed memory_need(const ModelConfig& config, const Slice& slice) {
  const uint64_t buffers = working_bytes(config, slice) + Weights::vector_bytes(config.spec);
  return {Weights::bytes_needed(config, slice),
          std::max(least_working_memory, least_working_memory / 2 + buffers) +
              reserved_fixed_states * fixed_state_bytes(config, slice),
          cache_bytes_per_position(config, slice)};
}

Plan within_memory(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& wanted,
                   size_t preferred_context) {
  std::vector<size_t> contexts{config.context};
  if (config.context == 0) {
    contexts = {std::max(preferred_context, useful_context), useful_context, smallest_default_context};
    for (size_t& context : contexts) context = std::min(context, config.spec.trained_context);
  }
  for (const size_t context : contexts) {
    if (auto plan = squeeze(config, nodes, wanted, context, preferred_context)) return *plan;
  }
  return with_gpu_layers(config, nodes, wanted, preferred_context);
}

bool could_hold(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan) {
  double left = 0;
  for (const auto& [id, machine] : machines_of(config, nodes, plan)) {
    if (machine.need.weights > 0) {
      left += static_cast<double>(machine.available()) - static_cast<double>(machine.need.weights);
    }
  }
  return left >= 0;
}

size_t fit_context(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan,
                   size_t preferred) {
  const auto machines = machines_of(config, nodes, plan);
  size_t context = config.context;
  if (context == 0) {
    size_t most = 2 * largest_default_context;
    for (const auto& [id, machine] : machines) most = std::min(most, machine.positions_that_fit());
    // A quarter of what is left stays free for the rest of the system.
    context = std::max(most / 4 * 3, std::min(most, preferred));
    const size_t on_gpus = gpu_context(config, nodes, plan);
    if (on_gpus < config.spec.trained_context) context = std::min(context, on_gpus);
    context = context / context_unit * context_unit;
    context = std::min(std::clamp(context, smallest_default_context, largest_default_context),
                       config.spec.trained_context);
  }
  for (const auto& [id, machine] : machines) {
    if (!machine.holds(context)) refuse(machine, context);
  }
  return context;
}

size_t idle_positions(const ModelConfig& config, const Plan& plan, std::optional<uint64_t> bytes) {
  if (!bytes) {
    const size_t positions = std::max(config.context, least_default_idle_positions);
    return round_up(positions + max_checkpoints * checkpoint_positions(config), context_unit);
  }
  size_t per_position = 1;
  const Partition partition(config.spec, plan);
  for (const Slice& slice : partition.slices) {
    per_position = std::max(per_position, cache_bytes_per_position(config, slice));
  }
  return *bytes / per_position;
}

// Half of what the context leaves.
size_t spare_positions(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan) {
  size_t spare = max_spare_positions;
  for (const auto& [id, machine] : machines_of(config, nodes, plan)) {
    spare = std::min(spare, (std::max(machine.positions_that_fit(), config.context) - config.context) / 2);
  }
  return spare;
}

// A quarter of what is left stays free for the rest of the system, and a machine's ranks share the rest.
std::vector<uint64_t> idle_rooms(const ModelConfig& config, std::span<const NodeFacts> nodes,
                                 const Plan& plan) {
  const auto machines = machines_of(config, nodes, plan);
  std::vector<uint64_t> rooms;
  for (const NodeFacts& node : nodes) {
    const Machine& machine = machines.at(node.info.machine);
    const uint64_t need = machine.need.with_context(config.context + config.spare_positions);
    const auto is_beside = [&](const NodeFacts& other) { return other.info.machine == node.info.machine; };
    rooms.push_back((std::max(machine.available(), need) - need) / 4 * 3 /
                    std::ranges::count_if(nodes, is_beside));
  }
  return rooms;
}

}  // namespace bramble
