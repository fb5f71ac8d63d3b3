#include "engine/cluster/cluster_status.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace bramble {

std::string kernels_for(const ModelSpec& spec, const Slice& slice, const std::string& cpu_kernels) {
  if (!slice.uses_gpu()) return cpu_kernels;
  const Range layers = slice.layers_of(spec);
  for (size_t layer = layers.begin; layer < layers.end; ++layer) {
    if (!slice.has_mixer_on_gpu(spec, layer)) return "vulkan+" + cpu_kernels;
  }
  return "vulkan";
}

std::string gpu_text(const std::string& name, Range layers, uint64_t weight_bytes) {
  return fmt::format("layer{} {}, {} MB of weights, on {}", layers.size() == 1 ? "" : "s",
                     layers_text(layers), weight_bytes / 1'000'000, name);
}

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
    if (!node.gpu.empty()) {
      spdlog::info("{}: {}", node.name, gpu_text(node.gpu, node.gpu_layers, node.gpu_weight_bytes));
    }
  }
}

void log_new_troubles(const NodeReport& before, const NodeReport& now) {
  if (now.is_throttled > before.is_throttled) spdlog::warn("{} is throttled; check its cooling", now.name);
  if (now.lacks_power > before.lacks_power) {
    spdlog::warn("{} is short of power; use a stronger supply", now.name);
  }
}

}  // namespace bramble
