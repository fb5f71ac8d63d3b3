#include "engine/cluster/planning/placement.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/gpu_plans.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/planning/plan_memory.h"
#include "engine/cluster/planning/split.h"
#include "engine/model/cost.h"
#include "engine/model/weights.h"

namespace bramble {
namespace {

constexpr double slow_link_bytes_per_second = 50e6;  // gigabit Ethernet carries 117e6
constexpr double slow_link_delay_seconds = 500e-6;
constexpr uint64_t notable_swap_bytes = 100'000'000;
constexpr double notable_gain = 1.03;
constexpr double notable_prefill_gain = 1.2;
// A smaller model runs from the CPUs' caches, where the measured speeds say little.
constexpr size_t least_bytes_worth_measuring = 32 << 20;

// LongRoPE has two sets of frequencies. transformers switches as a text grows, which would change the bits of
// cached positions. Here the context that the user asked for decides, and never the memory that happens to be
// free.
void choose_rope(ModelSpec& spec, size_t context) {
  for (RopeSpec& rope : spec.ropes) {
    if (rope.long_divisors.empty()) continue;
    if (context > rope.original_context) {
      rope.divisors = rope.long_divisors;
    } else if (context == 0 && rope.original_context < spec.trained_context) {
      spdlog::info("this model's context is {} tokens, unless --max-seq-len asks for more, up to {}",
                   rope.original_context, spec.trained_context);
      spec.trained_context = rope.original_context;
    }
    rope.long_divisors.clear();
  }
}

void add_health_warnings(const NodeFacts& node, bool has_peers, std::vector<std::string>& warnings) {
  const MachineHealth& health = node.info.health;
  const auto add = [&](std::string_view text) { warnings.push_back(fmt::format("{} {}", node.name, text)); };
  if (health.swapped_bytes > notable_swap_bytes) {
    add(fmt::format(
        "has {} MB in swap; weights that are swapped out stall every node, so turn it off: swapoff -a",
        health.swapped_bytes / 1'000'000));
  }
  if (!health.power_saving_governor.empty()) {
    add(fmt::format("runs the {} CPU governor, which lowers the clock to save power; choose performance",
                    health.power_saving_governor));
  }
  if (!health.energy_saving_link.empty() && has_peers) {
    add(
        fmt::format("has Energy-Efficient Ethernet on, which delays packets and on a Pi may lose them; turn "
                    "it off: ethtool --set-eee {} eee off",
                    health.energy_saving_link));
  }
  if (health.under_voltage) add("has had too little power, which slows it down; use a stronger supply");
  if (health.throttled) add("is or has been throttled; check its cooling and its power supply");
}

void add_gpu_warnings(const Placement& placement, std::vector<std::string>& warnings) {
  const Partition partition = placement.partition();
  for (size_t rank = 0; rank < placement.nodes.size(); ++rank) {
    const NodeFacts& node = placement.nodes[rank];
    if (!node.info.has_gpu() || partition.slices[rank].uses_gpu()) continue;
    const size_t group = partition.group_of(rank).size();
    warnings.push_back(
        fmt::format("the GPU of {} is not used: {}", node.name,
                    group == 0  ? "that node has no share"
                    : group > 1 ? "it needs a stage of its own, so leave out --split rows"
                                : "the memory is too little for a layer; try a shorter --max-seq-len"));
  }
}

bool has_slow_link(const NodeFacts& node) {
  return node.link.delay_seconds > slow_link_delay_seconds ||
         (node.link.bytes_per_second > 0 && node.link.bytes_per_second < slow_link_bytes_per_second);
}

// Whether the others would hold the model, and be about as fast, without this worker.
bool adds_nothing(const Placement& placement, size_t rank, const Forecast& with_it) {
  std::vector<NodeFacts> others = placement.nodes;
  others.erase(others.begin() + static_cast<ptrdiff_t>(rank));
  const Plan plan = within_memory(placement.config, others, {shares_by_speed(placement.config, others)});
  try {
    fit_context(placement.config, others, plan);
  } catch (const DoesNotFit&) {
    return false;
  }
  const Forecast without = forecast(placement.config, others, plan);
  return with_it.decode < notable_gain * without.decode &&
         with_it.prefill < notable_prefill_gain * without.prefill;
}

// `given` may be in any unit. If all are zero, they count as equal.
Shares to_shares(const std::vector<double>& given) {
  constexpr uint32_t whole = 720720;  // every number up to 16 divides it, so simple ratios stay exact
  const double largest = std::ranges::max(given);
  Shares shares;
  for (const double share : given) {
    shares.push_back(largest > 0 ? static_cast<uint32_t>(std::lround(whole * share / largest)) : whole);
  }
  return shares;
}

Plan choose_plan(const ModelConfig& config, const std::vector<NodeFacts>& nodes,
                 const DeploymentOptions& options, const GivenShares& given, size_t preferred_context) {
  const bool is_by_speed = given.shares.empty() && nodes.size() > 1 && nodes[0].speed.decode > 0;
  using enum PlanMemory::Record;
  const PlanMemory memory(options.cache_dir, config, nodes);
  const auto for_stages = [&] {
    return memory.steady_shares(shares_of_stages, shares_for_stages(config, nodes));
  };
  Shares shares;
  if (!is_by_speed) {
    shares = to_shares(given.shares.empty() ? std::vector<double>(nodes.size()) : given.shares);
  } else if (options.split == SplitMode::layers) {
    shares = for_stages();
  } else {
    shares = memory.steady_shares(shares_of_rows, shares_by_speed(config, nodes));
  }
  if (nodes[0].only_leads && nodes.size() > 1) shares[0] = 0;
  Plan plan = options.split == SplitMode::layers ? split_by_layers(shares) : Plan{shares, options.stages};
  if (options.split == SplitMode::layers && is_by_speed) {
    plan = with_gpus_filled(config, nodes, plan, preferred_context);
  } else if (options.split != SplitMode::rows && options.stages.empty()) {
    plan = with_gpus_apart(nodes, plan);
  }
  // Shares that a user gave are kept to the letter, as long as all their nodes are there.
  if (!given.shares.empty() && given.is_complete) {
    return with_gpu_layers(config, nodes, plan, preferred_context);
  }
  plan = within_memory(config, nodes, plan, preferred_context);
  if (!is_by_speed || options.split != SplitMode::automatic || !options.stages.empty()) return plan;
  plan = best_split(config, nodes, plan, for_stages(), memory.read(grouping), preferred_context);
  memory.write(grouping, grouping_of(config.spec, plan));
  return plan;
}

// 0 if it does not fit that way.
size_t context_by_rows(const ModelConfig& config, const std::vector<NodeFacts>& nodes) try {
  return fit_context(config, nodes, within_memory(config, nodes, {shares_by_speed(config, nodes)}));
} catch (const DoesNotFit&) {
  return 0;
}

}  // namespace

ModelConfig configure(const ModelDescription& model, const DeploymentOptions& options) {
  if (model.spec.encoder) refuse_to_write_text(model);
  ModelConfig config = config_of(model, options.uses_draft_head);
  for_each_attention(
      config.spec, [&](AttentionSpec& attention, size_t /*layer*/) { attention.kv_type = options.kv_type; });
  config.context = std::min({options.context, model.spec.trained_context, max_context});
  if (config.context < options.context) {
    spdlog::warn("the model takes a context of at most {} tokens; using that in place of {}", config.context,
                 options.context);
  }
  choose_rope(config.spec, config.context);
  // Enough tokens for each matrix that reading its weights hides behind the arithmetic. An expert sees only a
  // few of a batch's tokens.
  const size_t suitable = typical_matrix(model.spec).experts > 0 ? 256 : 96;
  config.batch_size = options.batch_size > 0 ? std::min(options.batch_size, max_batch_size) : suitable;
  return config;
}

bool is_shared_by_speed(const ModelConfig& config, const DeploymentOptions& options, size_t nodes) {
  return options.shares.empty() && nodes > 1 &&
         Weights::bytes_needed(config, Slice()) >= least_bytes_worth_measuring;
}

Placement place(const ModelConfig& config, std::vector<NodeFacts> nodes, const DeploymentOptions& options,
                const GivenShares& given, size_t preferred_context) {
  nodes[0].draft_bytes = options.draft_bytes;
  if (options.emulation.link != net::LinkSpeed{}) {
    for (NodeFacts& node : nodes) node.link = options.emulation.link;
  }
  Plan plan = choose_plan(config, nodes, options, given, preferred_context);
  ModelConfig placed = config;
  placed.context = fit_context(config, nodes, plan, preferred_context);
  const size_t idle = idle_positions(placed, plan, options.prefix_cache_bytes);
  placed.spare_positions = std::min(idle, spare_positions(placed, nodes, plan));
  std::vector<uint64_t> rooms = idle_rooms(placed, nodes, plan);
  // The root's copy of the cached state and the other models share what it has left.
  const uint64_t whole_cache =
      cache_bytes_per_position(placed, Slice()) * (placed.context + placed.spare_positions);
  const uint64_t copy_bytes = nodes.size() > 1 ? std::min(whole_cache, rooms[0] / 2) : 0;
  rooms[0] -= copy_bytes;
  const bool has_chosen = config.context == 0 && options.split == SplitMode::automatic &&
                          !plan.stages.empty() && nodes[0].speed.decode > 0;
  const size_t by_rows = has_chosen ? context_by_rows(config, nodes) : 0;
  return {std::move(placed), std::move(nodes), std::move(plan), idle, std::move(rooms), copy_bytes, by_rows};
}

std::vector<std::string> warnings_for(const Placement& placement) {
  std::vector<std::string> warnings;
  std::set<std::string> machines;
  for (const NodeFacts& node : placement.nodes) {
    if (machines.insert(node.info.machine).second) {
      add_health_warnings(node, placement.nodes.size() > 1, warnings);
    }
  }
  add_gpu_warnings(placement, warnings);
  if (placement.nodes.size() == 1 || placement.nodes[0].speed.decode == 0) return warnings;
  if (placement.context_by_rows >= 2 * placement.config.context) {
    warnings.push_back(fmt::format(
        "the fastest plan holds a context of {} tokens; ask for more with --max-seq-len, since {} would fit",
        placement.config.context, placement.context_by_rows));
  }
  const Forecast with_all = forecast(placement.config, placement.nodes, placement.plan);
  const Partition partition = placement.partition();
  for (size_t rank = 1; rank < placement.nodes.size(); ++rank) {
    const NodeFacts& node = placement.nodes[rank];
    if (has_slow_link(node)) {
      warnings.push_back(fmt::format("the link to {} is slow ({}); use gigabit Ethernet and a switch",
                                     node.name, net::to_string(node.link)));
    }
    if (!partition.stage_of(rank)) {
      warnings.push_back(fmt::format("{} adds nothing to the others, so it has no share", node.name));
    } else if (partition.stage_of(0) && adds_nothing(placement, rank, with_all)) {
      warnings.push_back(
          fmt::format("{} adds nothing: the others could hold the model and would be as fast", node.name));
    }
  }
  return warnings;
}

}  // namespace bramble
