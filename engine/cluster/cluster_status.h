// What the root knows of the nodes that run a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/cluster/membership/group_options.h"
#include "engine/cluster/rank_report.h"
#include "engine/model/plan.h"

namespace bramble {

struct NodeReport : RankReport {
  std::string name;  // "root" or "worker HOST:PORT"
  std::string kernels;
  double share = 0;             // from 0 to 1
  std::optional<size_t> stage;  // none if it is idle
  Range layers;                 // of that stage
  bool is_slow = false;         // in real work, against its measured speed
  std::string gpu;              // its name, if it has any layers
  Range gpu_layers;
};

struct ClusterStatus {
  // Of the latest session. They are at most a second of work behind, except while a prompt passes stages.
  std::vector<NodeReport> nodes;
  bool is_up = false;
  std::vector<AbsentWorker> absent;
  size_t loads = 0;                // of the model, so far
  uint64_t weight_bytes_sent = 0;  // by the latest
  std::vector<std::string> warnings;
  size_t slot = 0;               // of the model
  uint64_t saved_in_memory = 0;  // bytes of the prefix cache that the root has copied
  uint64_t saved_on_disk = 0;
};

// What runs a slice: the CPU's kernel set, "vulkan", or both, as in "vulkan+avx2".
std::string kernels_for(const ModelSpec& spec, const Slice& slice, const std::string& cpu_kernels);
// Such as "layers 5-16, 700 MB of weights, on NAME".
std::string gpu_text(const std::string& name, Range layers, uint64_t weight_bytes);

// Such as "1-16", counted from 1; or "none".
std::string layers_text(Range layers);

void log_nodes(const std::vector<NodeReport>& nodes);
void log_new_troubles(const NodeReport& before, const NodeReport& now);

}  // namespace bramble
