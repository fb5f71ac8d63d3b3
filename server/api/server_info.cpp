#include "server/api/server_info.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/api/gpu_object.h"
#include "server/api/json_text.h"

namespace bramble {
namespace {

const char* name_of(EngineState state) {
  switch (state) {
    case EngineState::starting:
    case EngineState::stalled:  // clients know that name for a state that refuses requests for a while
      return "starting";
    case EngineState::ready:
      return "ready";
    case EngineState::regrouping:
    case EngineState::switching:
      return "regrouping";
    default:
      return "stopping";
  }
}

Json node_object(const NodeReport& node, const char* state, const std::string& problem,
                 bool is_spare = false) {
  return {{"name", node.name},
          {"state", state},
          {"problem", problem.empty() ? Json() : Json(problem)},
          {"spare", is_spare},
          {"slow", node.is_slow || is_spare},
          {"throttled", node.is_throttled != 0},
          {"under_voltage", node.lacks_power != 0},
          {"share", node.share},
          {"stage", node.stage ? Json(*node.stage) : Json()},
          {"first_layer", node.layers.begin},
          {"layers", node.layers.size()},
          {"prefill_threads", node.threads.prefill},
          {"decode_threads", node.threads.decode},
          {"kernels", node.kernels.empty() ? Json() : Json(node.kernels)},
          {"gpu", gpu_object(node.gpu, node.gpu_layers, node.gpu_weight_bytes)},
          {"weight_bytes", node.weight_bytes},
          {"memory_bytes", node.resident_memory},
          {"temperature_celsius", node.temperature > 0 ? Json(node.temperature) : Json()},
          {"compute_seconds", node.totals.compute_seconds},
          {"wait_seconds", node.totals.wait_seconds},
          {"bytes_sent", node.totals.bytes_sent},
          {"bytes_received", node.totals.bytes_received}};
}

}  // namespace

std::string health_report(const QueueLoad& load) {
  return print_json({{"status", "ok"}, {"running", load.running}, {"waiting", load.waiting}});
}

std::string cluster_report(const EngineStatus& status, const ClusterStatus& cluster,
                           const CatalogEntry& model, const QueueLoad& load, uint64_t generated_tokens) {
  Json nodes = Json::array();
  for (const NodeReport& node : cluster.nodes) {
    if (std::ranges::count(cluster.absent, node.name, &AbsentWorker::name) > 0) continue;
    nodes.push_back(node_object(node, cluster.is_up ? "active" : "waiting", ""));
  }
  for (const AbsentWorker& worker : cluster.absent) {
    NodeReport node{.name = worker.name};
    node.threads = {0, 0};
    node.is_throttled = worker.is_throttled ? 1 : 0;
    node.lacks_power = worker.lacks_power ? 1 : 0;
    nodes.push_back(
        node_object(node, worker.problem.empty() ? "joining" : "absent", worker.problem, worker.is_spare));
  }
  return print_json(
      {{"state", name_of(status.state)},
       {"stalled", status.state == EngineState::stalled},
       {"message", status.message.empty() ? Json() : Json(status.message)},
       {"switching", status.state == EngineState::switching},
       {"model", model.summary.name},
       {"context", model.context},
       {"running", load.running},
       {"waiting", load.waiting},
       {"generated_tokens", generated_tokens},
       {"loads", cluster.loads},
       {"weight_bytes_sent", cluster.weight_bytes_sent},
       {"saved_prefix_bytes", {{"memory", cluster.saved_in_memory}, {"disk", cluster.saved_on_disk}}},
       {"warnings", cluster.warnings},
       {"nodes", nodes}});
}

}  // namespace bramble
