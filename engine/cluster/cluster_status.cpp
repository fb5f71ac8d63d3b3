#include "engine/cluster/cluster_status.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace bramble {

std::string layers_text(Range layers) {
  if (layers.size() == 0) return "none";
  return layers.size() == 1 ? fmt::format("{}", layers.end)
                            : fmt::format("{}-{}", layers.begin + 1, layers.end);
}

void log_nodes(const std::vector<NodeReport>& nodes) {
  const bool has_stages = std::ranges::any_of(nodes, [](const NodeReport& node) { return node.stage > 0; });
  for (const NodeReport& node : nodes) {
    const auto [prefill, decode] = node.threads;
    spdlog::info("{}: {:.0f}% of the work{}, {} MB of weights, {} kernels, {} thread{}{}", node.name,
                 100 * node.share, has_stages ? fmt::format(" (layers: {})", layers_text(node.layers)) : "",
                 node.weight_bytes / 1'000'000, node.kernels, prefill, prefill == 1 ? "" : "s",
                 decode == prefill ? "" : fmt::format(" ({} for decoding)", decode));
  }
}

void log_new_troubles(const NodeReport& before, const NodeReport& now) {
  if (now.is_throttled > before.is_throttled) spdlog::warn("{} is throttled; check its cooling", now.name);
  if (now.lacks_power > before.lacks_power) {
    spdlog::warn("{} is short of power; use a stronger supply", now.name);
  }
}

}  // namespace bramble
