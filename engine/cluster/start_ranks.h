// Turns the nodes of a group's session into the ranks of one model. Both steps throw net::LinkError.
#pragma once

#include <functional>
#include <optional>

#include "engine/cluster/loading/model_reader.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/placement.h"
#include "engine/cluster/rank.h"

namespace bramble {

// Tells each worker its part, links the mesh, and makes `root`.
void assign_ranks(WorkerGroup& group, const Placement& placement, const ModelId& model,
                  const DeploymentOptions& options, std::optional<Rank>& root);

// Fills the slices, all ranks at once. Tells `on_progress` the fraction done, now and then. Returns the bytes
// of weights that it had to send.
uint64_t load_ranks(WorkerGroup& group, Rank& root, ModelReader& model,
                    const std::function<void(double)>& on_progress);

}  // namespace bramble
