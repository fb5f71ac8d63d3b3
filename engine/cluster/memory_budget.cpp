#include "engine/cluster/memory_budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/model/kv_cache.h"
#include "engine/model/weights.h"

namespace bramble {
namespace {

// Beyond this a CPU takes too long over a prompt for a default to be worth the memory.
constexpr size_t largest_default_context = 32768;
constexpr size_t smallest_default_context = 512;
constexpr size_t context_unit = 256;
// The program, the tokenizer and the buffers of a batch.
constexpr uint64_t overhead_per_rank = 100'000'000;

struct Machine {
  std::string name;  // of its first rank
  uint64_t available = 0;
  uint64_t weights = 0;
  uint64_t overhead = 0;
  uint64_t per_position = 0;

  uint64_t spare() const { return available - std::min(available, weights + overhead); }
  uint64_t needed(size_t context) const { return weights + overhead + per_position * context; }
};

std::string amount(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  return value < 1e9 ? fmt::format("{:.0f} MB", value / 1e6) : fmt::format("{:.1f} GB", value / 1e9);
}

std::map<std::string, Machine> machines_of(const ModelConfig& config, std::span<const NodeMemory> nodes) {
  const Plan plan = make_plan(config.hyper, nodes.size());
  std::map<std::string, Machine> machines;
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    const NodeMemory& node = nodes[rank];
    Machine& machine = machines.try_emplace(node.machine, Machine{node.name, node.available}).first->second;
    machine.available = std::min(machine.available, node.available);
    machine.weights += Weights::bytes_needed(config, plan[rank]);
    machine.overhead += overhead_per_rank;
    machine.per_position += KvCache::bytes_per_position(config.hyper, plan[rank]);
  }
  return machines;
}

[[noreturn]] void refuse(const Machine& machine, size_t context) {
  const size_t fitting = machine.per_position > 0 ? machine.spare() / machine.per_position : 0;
  throw DoesNotFit(fmt::format(
      "the model does not fit in memory: the machine of {} needs {} ({} of weights, {} for a context of {} "
      "tokens, "
      "{} to work in) and has {} available. {}dd --workers on other machines, use a smaller model or "
      "quantisation "
      "(--quantize q4_0 for float weights), or free some memory",
      machine.name, amount(machine.needed(context)), amount(machine.weights),
      amount(machine.per_position * context), context, amount(machine.overhead), amount(machine.available),
      fitting > 0 ? fmt::format("Set --max-seq-len to {} or less, a", fitting) : "A"));
}

}  // namespace

size_t fit_context(const ModelConfig& config, std::span<const NodeMemory> nodes) {
  const auto machines = machines_of(config, nodes);
  size_t context = config.context;
  if (context == 0) {
    context = largest_default_context;
    for (const auto& [id, machine] : machines) {
      if (machine.per_position == 0) continue;
      // A quarter of what is left stays free for the rest of the system.
      context =
          std::min(context, machine.spare() / 4 * 3 / machine.per_position / context_unit * context_unit);
    }
    context = std::min(std::max(context, smallest_default_context), config.hyper.trained_context);
  }
  for (const auto& [id, machine] : machines) {
    if (machine.needed(context) > machine.available) refuse(machine, context);
  }
  return context;
}

}  // namespace bramble
