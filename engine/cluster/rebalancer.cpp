#include "engine/cluster/rebalancer.h"

namespace bramble {
namespace {

// A slow root takes seconds to measure itself, so while requests keep coming it does that rarely.
constexpr std::chrono::seconds busy_trial_interval{30};

}  // namespace

void Rebalancer::start(const Placement& placement, double load_seconds) {
  next_busy_trial_ = net::Clock::now() + busy_trial_interval;
  balancer.start(placement, load_seconds);
}

// A root without a share shows no speed in real work.
void Rebalancer::try_root(const NodeFacts& root, bool is_idle) {
  if (!is_idle && net::Clock::now() < next_busy_trial_) return;
  const std::optional<WeightType> type = group_.spares().begin_trial(root.info.id);
  if (!type) return;
  const NodeSpeed speed = group_.compute().measure_speed(*type);
  next_busy_trial_ = net::Clock::now() + busy_trial_interval;
  group_.spares().record_trial({root.name, root.info, speed, root.link});
}

std::optional<std::string> Rebalancer::reason_to_change(const Placement& placement, bool is_idle) {
  // A root whose workers have gone has all the work again.
  if (placement.nodes.size() == 1) group_.spares().recall(group_.compute().id);
  try_root(placement.nodes[0], is_idle);
  for (const NodeFacts& spare : group_.spares().take_trials()) {
    if (!balancer.would_gain_by(spare)) continue;
    group_.remember_speeds({&spare, 1});
    group_.spares().recall(spare.info.id);
    if (spare.info.id == group_.compute().id) return "the root is fast again, and takes a share";
  }
  const std::optional<Adjustment> change = balancer.adjust();
  if (!change) return std::nullopt;
  group_.remember_speeds(change->nodes);
  if (change->spare) group_.spares().add(change->nodes[*change->spare].info.id, type_, change->rest);
  return change->reason;
}

}  // namespace bramble
