#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/gpu_plans.h"
#include "engine/draft_deployment.h"
#include "engine/io/json_line.h"
#include "server/api/gpu_object.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;

void check_described_nodes(const Settings& settings) {
  if (!settings.workers.empty() || settings.local_workers > 0 || settings.discover ||
      settings.emulated_nodes > 0) {
    throw UsageError("--nodes describes machines in place of real ones, so leave out the workers");
  }
  if (!settings.shares.empty() && settings.shares.size() != settings.described_nodes.size()) {
    throw UsageError(
        fmt::format("--shares needs {} numbers, one for each of --nodes", settings.described_nodes.size()));
  }
}

uint64_t draft_bytes_for(const Settings& settings, const ModelDescription& model,
                         const std::stop_token& stop) {
  if (!settings.shape.empty() && !settings.draft_model.empty()) {
    throw UsageError("--draft-model needs a --model of the same vocabulary, and a --shape has none");
  }
  const std::optional<ModelDescription> draft = open_draft_model(settings, stop);
  if (!draft) return 0;
  require_same_vocabulary(model, Tokenizer(model.vocabulary), *draft);
  const DraftMemory memory = draft_memory(*draft, settings.max_seq_len);
  return memory.loaded + memory.later;
}

std::optional<Placement> place_on_real_nodes(const Settings& settings, const ModelDescription& model,
                                             const DeploymentOptions& options, const std::stop_token& stop) {
  const Ranks ranks(settings);
  WorkerGroup group(ranks.options().group);
  return Deployment(group, model, options).plan(stop);
}

Placement place_on_described_nodes(const Settings& settings, const ModelDescription& model,
                                   DeploymentOptions options) {
  std::vector<NodeFacts> nodes = settings.described_nodes;
  for (NodeFacts& node : nodes) {
    if (node.link == net::LinkSpeed{}) node.link = assumed_link(settings);
  }
  // Each may have a link of its own, and no plan of theirs is to be remembered.
  options.emulation = {};
  options.cache_dir.clear();
  return place(configure(model, options), std::move(nodes), options, {settings.shares}, 0);
}

MemoryNeed need_of(const Placement& placement, size_t rank) {
  MemoryNeed need = memory_need(placement.config, placement.partition().slices[rank]);
  need.working += placement.nodes[rank].draft_bytes;
  return need;
}

const char* kind_of_nodes(const Settings& settings) {
  if (!settings.described_nodes.empty()) return "described";
  return settings.emulated_nodes > 0 ? "emulated" : "measured";
}

std::string name_of(const NodeFacts& node) {
  return node.name == "the root" ? "root" : node.name;
}

std::string gpu_lines(const Placement& placement) {
  std::string text;
  const Partition partition = placement.partition();
  for (size_t rank = 0; rank < placement.nodes.size(); ++rank) {
    const Slice& slice = partition.slices[rank];
    if (!slice.uses_gpu()) continue;
    const NodeFacts& node = placement.nodes[rank];
    const MemoryNeed need = gpu_memory_need(placement.config, slice);
    text += fmt::format(
        "{}: {} kernels; {}, which needs {} MB, has {} MB, and does {:.1f} GB/s and {:.0f} GMAC/s\n",
        name_of(node), kernels_for(placement.config.spec, slice, node.info.kernels),
        gpu_text(node.info.gpu.name, slice.gpu_layers(), need.weights),
        need.with_context(placement.config.context) / 1'000'000, node.info.gpu.memory / 1'000'000,
        node.speed.gpu_decode / 1e9, node.speed.gpu_prefill / 1e9);
  }
  return text.empty() ? text : "\nThe table is of the CPUs. Beside those:\n" + text;
}

std::string plan_as_table(const std::string& model, const Placement& placement, const Settings& settings) {
  const Partition partition = placement.partition();
  size_t width = 4;
  for (const NodeFacts& node : placement.nodes) width = std::max(width, name_of(node).size());
  std::string text = fmt::format(
      "{}, with a context of {} tokens, on {} nodes\n\n{:<{}}  share   layers  weights MB  needs MB  has MB  "
      "read "
      "GB/s  GMAC/s  link\n",
      model, placement.config.context, kind_of_nodes(settings), "node", width);
  for (size_t rank = 0; rank < placement.nodes.size(); ++rank) {
    const NodeFacts& node = placement.nodes[rank];
    const MemoryNeed need = need_of(placement, rank);
    text +=
        fmt::format("{:<{}}  {:>4.0f}%  {:>7}  {:>10}  {:>8}  {:>6}  {:>9.1f}  {:>6.0f}  {}\n", name_of(node),
                    width, 100 * partition.share_of(rank), layers_text(partition.layers_of(rank)),
                    need.weights / 1'000'000, need.with_context(placement.config.context) / 1'000'000,
                    (node.info.available_memory + node.info.held_memory) / 1'000'000, node.speed.decode / 1e9,
                    node.speed.prefill / 1e9, placement.nodes.size() > 1 ? net::to_string(node.link) : "");
  }
  text += gpu_lines(placement);
  const Forecast speed = forecast(placement.config, placement.nodes, placement.plan);
  text += fmt::format("\nPredicted: prefill {:.1f} tokens/s, decode {:.1f} tokens/s\n", speed.prefill,
                      speed.decode);
  if (const uint64_t bytes = placement.nodes[0].draft_bytes; bytes > 0) {
    text += fmt::format("The draft model takes {} MB of the root's need. What it gains is not predicted.\n",
                        bytes / 1'000'000);
  }
  for (const std::string& warning : warnings_for(placement)) text += fmt::format("Warning: {}\n", warning);
  return text;
}

std::string plan_as_json(const std::string& model, const Placement& placement, const Settings& settings) {
  const Partition partition = placement.partition();
  Json nodes = Json::array();
  for (const NodeFacts& node : placement.nodes) {
    const size_t rank = nodes.size();
    const MemoryNeed need = need_of(placement, rank);
    const std::optional<size_t> stage = partition.stage_of(rank);
    const Slice& slice = partition.slices[rank];
    const uint64_t on_gpu = gpu_memory_need(placement.config, slice).weights;
    const std::string kernels = kernels_for(placement.config.spec, slice, node.info.kernels);
    nodes.push_back({{"name", name_of(node)},
                     {"kernels", settings.described_nodes.empty() ? Json(kernels) : Json()},
                     {"gpu", gpu_object(node.info.gpu.name, slice.gpu_layers(), on_gpu)},
                     {"share", partition.share_of(rank)},
                     {"stage", stage ? Json(*stage) : Json()},
                     {"first_layer", partition.layers_of(rank).begin},
                     {"layers", partition.layers_of(rank).size()},
                     {"weight_bytes", need.weights + on_gpu},
                     {"needed_memory_bytes", need.with_context(placement.config.context)},
                     {"available_memory_bytes", node.info.available_memory + node.info.held_memory},
                     {"read_bytes_per_second", node.speed.decode},
                     {"multiply_adds_per_second", node.speed.prefill},
                     {"link_bytes_per_second", node.link.bytes_per_second},
                     {"link_delay_seconds", node.link.delay_seconds}});
  }
  const Forecast speed = forecast(placement.config, placement.nodes, placement.plan);
  const Json result{{"model", model},
                    {"context", placement.config.context},
                    {"described", !settings.described_nodes.empty()},
                    {"emulated_nodes", settings.emulated_nodes > 0},
                    {"nodes", nodes},
                    {"draft_memory_bytes", placement.nodes[0].draft_bytes},
                    {"prefill_tokens_per_second", speed.prefill},
                    {"decode_tokens_per_second", speed.decode},
                    {"warnings", warnings_for(placement)}};
  return json_line(result) + "\n";
}

}  // namespace

void run_plan(const Settings& settings) {
  require_model_or_shape(settings);
  const bool is_described = !settings.described_nodes.empty();
  if (is_described) check_described_nodes(settings);
  run_interruptible([&](const std::stop_token& stop) {
    const ModelDescription model = open_model_or_shape(settings, stop);
    if (!is_described) log_info("measuring the nodes");
    DeploymentOptions options = deployment_options(settings);
    options.draft_bytes = draft_bytes_for(settings, model, stop);
    options.uses_draft_head = settings.speculate && settings.draft_model.empty();
    const std::optional<Placement> placement = is_described
                                                   ? place_on_described_nodes(settings, model, options)
                                                   : place_on_real_nodes(settings, model, options, stop);
    if (placement) {
      print_result((settings.json ? plan_as_json : plan_as_table)(model.name, *placement, settings));
    }
  });
}

}  // namespace bramble
