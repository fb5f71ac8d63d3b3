#include "engine/cluster/planning/balancer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/planning/steady_shares.h"

namespace bramble {
namespace {

constexpr double shortest_period_seconds = 0.5;
constexpr double least_evidence_seconds = 3;
constexpr double gain_worth_a_load = 1.15;
// A node must add this much to be worth its risk and its exchanges.
constexpr double gain_worth_a_node = 1.1;
constexpr double slow_pace = 0.6;
constexpr double least_pace = 1e-3;
// Beside the wire's time: the calls, and the slowest rank's lag.
constexpr double usual_exchange_seconds = 50e-6;
constexpr double lasting_change_seconds = 600;  // of work, since a Pi is only hot while it works
constexpr double least_rest_seconds = 3;
constexpr double most_rest_seconds = 3600;
constexpr double most_patience = 64;

double seconds_in(const std::vector<StepTotals>& period) {
  return period[0].compute_seconds + period[0].wait_seconds;
}

// The time that no rank's computing accounts for.
double overhead_in(const std::vector<StepTotals>& period) {
  const double busiest = std::ranges::max(period, {}, &StepTotals::compute_seconds).compute_seconds;
  return std::max(0.0, seconds_in(period) - busiest);
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

Balancer::Balancer(DeploymentOptions options) : options_(std::move(options)) {
  options_.cache_dir.clear();  // a plan that is only tried must not be remembered
}

void Balancer::start(Placement placement, double load_seconds) {
  placement_ = std::move(placement);
  expected_rates_ = rates_alone(placement_.config, placement_.nodes);
  load_seconds_ = std::max(load_seconds_, load_seconds);
  observed_ = wasteful_ = Period(placement_.nodes.size());
  latest_nodes_ = placement_.nodes;
}

// How many times over each rank could do the whole period's work in a second. 0 if it had none.
std::vector<double> Balancer::rates_in(const Period& period) const {
  std::vector<double> rates(period.size());
  for (size_t rank = 0; rank < period.size(); ++rank) {
    const double seconds = period[rank].compute_seconds;
    if (seconds > 0) rates[rank] = placement_.share_of(rank) / seconds;
  }
  return rates;
}

// The work itself is unknown, so the node that did best against its measured speed stands for a pace of 1.
std::vector<NodeFacts> Balancer::nodes_in(const Period& period) const {
  std::vector<NodeFacts> nodes = placement_.nodes;
  std::vector<double> paces = rates_in(period);
  for (size_t rank = 0; rank < nodes.size(); ++rank) paces[rank] *= nodes[rank].pace / expected_rates_[rank];
  const double best = std::ranges::max(paces);
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    if (paces[rank] > 0) nodes[rank].set_pace(std::max(least_pace, paces[rank] / best));
  }
  return nodes;
}

// What the period would have taken with other shares, in any unit.
double Balancer::seconds_at(const Period& period, const std::vector<double>& shares) const {
  const std::vector<double> rates = rates_in(period);
  double busiest = 0;
  for (size_t rank = 0; rank < rates.size(); ++rank) {
    if (rates[rank] > 0) busiest = std::max(busiest, shares[rank] / rates[rank]);
  }
  return overhead_in(period) + busiest / sum_of(shares);
}

// The rank without which the period would have been shortest, and that time.
std::pair<size_t, double> Balancer::best_spare(const Period& period) const {
  const std::vector<double> rates = rates_in(period);
  const std::vector<NodeFacts> nodes = nodes_in(period);
  const auto exchanges = static_cast<double>(period[0].exchanges);
  std::pair<size_t, double> best{0, INFINITY};
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    // The root stays on the links, so only its slowness can be left behind.
    if (rank == 0 && (nodes[0].pace >= slow_pace || nodes[0].only_leads)) continue;
    const auto on_link = [&](const NodeFacts& node) {
      return exchanges * (node.link.delay_seconds + usual_exchange_seconds) +
             node.link.seconds_to_send(static_cast<double>(period[0].bytes_received));
    };
    double usual = 0;
    for (size_t other = 1; other < nodes.size(); ++other) {
      if (other != rank) usual = std::max(usual, on_link(nodes[other]));
    }
    // The waiting goes with this node only if something points to it.
    const bool is_suspect = nodes[rank].pace < slow_pace || on_link(nodes[rank]) > 2 * usual;
    const double overhead = is_suspect ? std::min(usual, overhead_in(period)) : overhead_in(period);
    const double seconds = overhead + 1 / (sum_of(rates) - rates[rank]);
    if (seconds < best.second) best = {rank, seconds};
  }
  return best;
}

void Balancer::observe(std::span<const StepTotals> totals) {
  Period period(totals.size());
  std::ranges::transform(totals, observed_, period.begin(), std::minus());
  if (period.size() < 2 || seconds_in(period) < shortest_period_seconds) return;
  observed_.assign(totals.begin(), totals.end());
  seconds_since_change_ += seconds_in(period);
  latest_nodes_ = nodes_in(period);
  const double best = std::min(seconds_at(period, rates_in(period)), best_spare(period).second);
  if (seconds_in(period) > gain_worth_a_load * best) {
    std::ranges::transform(wasteful_, period, wasteful_.begin(), std::plus());
  } else {
    wasteful_ = Period(period.size());
  }
}

bool Balancer::is_slow(size_t rank) const {
  return latest_nodes_[rank].pace < slow_pace;
}

// Nothing if those nodes cannot hold the model with its present context.
std::optional<Placement> Balancer::try_place(std::vector<NodeFacts> nodes) const try {
  return place(placement_.config, std::move(nodes), options_, {}, 0);
} catch (const DoesNotFit&) {
  return std::nullopt;
}

std::optional<Adjustment> Balancer::adjust() {
  const double taken = seconds_in(wasteful_);
  if (taken < least_evidence_seconds) return std::nullopt;
  if (seconds_since_change_ > lasting_change_seconds) patience_ = 1;

  Adjustment change{.nodes = nodes_in(wasteful_)};
  double seconds = taken;
  const std::optional<Placement> shifted = try_place(change.nodes);
  if (shifted && !are_near(placement_.shares, shifted->shares)) {
    seconds = seconds_at(wasteful_, {shifted->shares.begin(), shifted->shares.end()});
    change.reason = "the nodes' speeds have changed, so their shares change too";
  }
  if (const auto [rank, without] = best_spare(wasteful_); without < gain_worth_a_node * seconds) {
    std::vector<NodeFacts> others = change.nodes;
    if (rank == 0) {
      others[0].only_leads = true;
    } else {
      others.erase(others.begin() + static_cast<ptrdiff_t>(rank));
    }
    if (try_place(std::move(others))) {
      seconds = without;
      change.spare = rank;
      change.reason = fmt::format("{} only slows the others, and {}", change.nodes[rank].name,
                                  rank == 0 ? "gives up its share" : "becomes a spare");
    }
  }
  if (taken < gain_worth_a_load * seconds) {
    wasteful_ = Period(wasteful_.size());  // memory rules the better plans out
    return std::nullopt;
  }
  if (taken - seconds < patience_ * load_seconds_) return std::nullopt;
  const double rest = (least_rest_seconds + 2 * load_seconds_) * patience_ * patience_;
  change.rest = std::chrono::seconds(std::lround(std::min(rest, most_rest_seconds)));
  patience_ = std::min(2 * patience_, most_patience);
  seconds_since_change_ = 0;
  return change;
}

bool Balancer::would_gain_by(const NodeFacts& spare) const {
  std::vector<NodeFacts> nodes = placement_.nodes;
  if (nodes.size() == 1) nodes[0].link = spare.link;
  if (spare.info.id == nodes[0].info.id) {
    nodes[0] = spare;
  } else {
    nodes.push_back(spare);
  }
  const std::optional<Placement> with_it = try_place(std::move(nodes));
  const auto seconds_of = [](const Placement& placement) {
    return forecast(placement.config, placement.nodes, placement.shares).seconds_per_reply_token();
  };
  return with_it && seconds_of(placement_) > gain_worth_a_node * seconds_of(*with_it);
}

}  // namespace bramble
