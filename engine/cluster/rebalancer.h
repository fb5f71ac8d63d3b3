// Carries out what the Balancer proposes: it tells the group of new speeds, and rests and recalls spares.
#pragma once

#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/balancer.h"

namespace bramble {

class Rebalancer {
 public:
  // Speeds are measured at `type`.
  Rebalancer(WorkerGroup& group, const DeploymentOptions& options, WeightType type)
      : balancer(options), group_(group), type_(type) {}

  // See Balancer::start.
  void start(const Placement& placement, double load_seconds);
  // Between requests: why the nodes should be planned for again.
  std::optional<std::string> reason_to_change(const Placement& placement, bool is_idle);

  Balancer balancer;

 private:
  void try_root(const NodeFacts& root, bool is_idle);

  WorkerGroup& group_;
  WeightType type_;
  net::Clock::time_point next_busy_trial_;
};

}  // namespace bramble
