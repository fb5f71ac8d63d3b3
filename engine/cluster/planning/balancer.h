// Compares the nodes' speeds in real work with those that the shares assumed, and says when to plan again.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/placement.h"
#include "engine/cluster/rank_report.h"
#include "net/link.h"

namespace bramble {

struct Adjustment {
  std::string reason;
  std::vector<NodeFacts> nodes;  // in rank order, at their new paces
  std::optional<size_t> spare;   // the rank to go on without; the root then only leads
  net::Clock::duration rest{};   // before that one is measured again
};

// Only for a placement whose nodes were measured.
class Balancer {
 public:
  explicit Balancer(DeploymentOptions options);

  // Call it as a session begins. The longest load so far is its estimate of what a new plan would cost.
  void start(Placement placement, double load_seconds);
  // Takes every rank's totals for the session so far, about once in a second of work.
  void observe(std::span<const StepTotals> totals);

  // Whether it lately did its work at well under the speed measured for it.
  bool is_slow(size_t rank) const;
  // A better plan, once this one has wasted more time than a load takes. Each change that follows
  // another after little work doubles that patience.
  std::optional<Adjustment> adjust();
  // Whether the cluster would clearly gain by this spare, as just measured. It may be the root.
  bool would_gain_by(const NodeFacts& spare) const;

 private:
  using Period = std::vector<StepTotals>;  // by rank

  bool shares_all_rows() const;
  std::optional<Adjustment> spare_a_slow_idler() const;
  net::Clock::duration rest() const;
  double try_other_rows(Adjustment& change) const;
  double try_other_split(Adjustment& change) const;
  std::vector<double> rates_in(const Period& period) const;
  std::vector<NodeFacts> nodes_in(const Period& period) const;
  double seconds_at(const Period& period, const std::vector<double>& shares) const;
  std::pair<size_t, double> best_spare(const Period& period) const;
  std::optional<Placement> try_place(std::vector<NodeFacts> nodes, SplitMode split) const;

  DeploymentOptions options_;
  Placement placement_;
  std::optional<Partition> partition_;
  std::vector<double> expected_rates_;
  Forecast expected_;
  double load_seconds_ = 1;
  Period observed_;
  Period wasteful_;  // the latest periods, as long as another plan would have been faster in each
  std::vector<NodeFacts> latest_nodes_;
  double patience_ = 1;
  double seconds_since_change_ = 0;  // of work on several nodes
};

}  // namespace bramble
