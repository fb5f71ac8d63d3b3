#include "engine/cluster/planning/balancer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/planning/plan_memory.h"

namespace bramble {
namespace {

constexpr double shortest_period_seconds = 0.5;
constexpr double least_evidence_seconds = 3;
constexpr double gain_worth_a_load = 1.15;
// A node must add this much to be worth its risk and its exchanges.
constexpr double gain_worth_a_node = 1.1;
constexpr double slow_pace = 0.6;
// In stages, a node's pace must change this much before another plan is even tried.
constexpr double notable_change_of_pace = 1.3;
constexpr double least_pace = 1e-3;
// Beside the wire's time: the calls, and the slowest rank's lag.
constexpr double usual_exchange_seconds = 50e-6;
constexpr double lasting_change_seconds = 600;  // of work, since a Pi is only hot while it works
constexpr double least_rest_seconds = 3;
constexpr double most_rest_seconds = 3600;
constexpr double most_patience = 64;

double seconds_in(const std::vector<StepTotals>& period) {
  return period[0].seconds();
}

// The time that no rank's computing accounts for.
double overhead_in(const std::vector<StepTotals>& period) {
  const double busiest = std::ranges::max(period, {}, &StepTotals::compute_seconds).compute_seconds;
  return std::max(0.0, seconds_in(period) - busiest);
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void make_spare(Adjustment& change, size_t rank) {
  change.spare = rank;
  change.reason = fmt::format("{} only slows the others, and {}", change.nodes[rank].name,
                              rank == 0 ? "gives up its share" : "becomes a spare");
}

}  // namespace

Balancer::Balancer(DeploymentOptions options) : options_(std::move(options)) {
  options_.cache_dir.clear();  // a plan that is only tried must not be remembered
}

void Balancer::start(Placement placement, double load_seconds) {
  placement_ = std::move(placement);
  expected_rates_ = rates_alone(placement_.config, placement_.nodes);
  partition_ = placement_.partition();
  expected_ = forecast(placement_.config, placement_.nodes, placement_.plan);
  load_seconds_ = std::max(load_seconds_, load_seconds);
  observed_ = wasteful_ = Period(placement_.nodes.size());
  latest_nodes_ = placement_.nodes;
}

bool Balancer::shares_all_rows() const {
  const size_t working = placement_.nodes.size() - (placement_.nodes[0].only_leads ? 1 : 0);
  return partition_->stages[0].ranks.size() >= working;
}

// How many times over each rank could do the whole period's work in a second. 0 if it had none.
std::vector<double> Balancer::rates_in(const Period& period) const {
  std::vector<double> rates(period.size());
  for (size_t rank = 0; rank < period.size(); ++rank) {
    const double seconds = period[rank].compute_seconds;
    if (seconds > 0) rates[rank] = partition_->share_of(rank) / seconds;
  }
  return rates;
}

// The work itself is unknown, so the node that did best against its measured speed stands for a pace of 1.
std::vector<NodeFacts> Balancer::nodes_in(const Period& period) const {
  std::vector<NodeFacts> nodes = placement_.nodes;
  std::vector<double> paces = rates_in(period);
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    if (shares_all_rows()) {
      paces[rank] *= nodes[rank].pace / expected_rates_[rank];
    } else if (paces[rank] > 0) {
      // Stages differ in what they do for a prompt and for a reply, since only one has the head.
      const double expected =
          static_cast<double>(period[rank].decode_steps) * expected_.ranks[rank].decode +
          static_cast<double>(period[rank].prefill_tokens) * expected_.ranks[rank].prefill;
      paces[rank] = nodes[rank].pace * expected / period[rank].compute_seconds;
    }
  }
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
  const auto has_kept_pace = [](const NodeFacts& now, const NodeFacts& planned) {
    return std::max(now.pace / planned.pace, planned.pace / now.pace) < notable_change_of_pace;
  };
  if (shares_all_rows()
          ? seconds_in(period) >
                gain_worth_a_load * std::min(seconds_at(period, rates_in(period)), best_spare(period).second)
          : !std::ranges::equal(latest_nodes_, placement_.nodes, has_kept_pace)) {
    std::ranges::transform(wasteful_, period, wasteful_.begin(), std::plus());
  } else {
    wasteful_ = Period(period.size());
  }
}

bool Balancer::is_slow(size_t rank) const {
  return latest_nodes_[rank].pace < slow_pace;
}

// Nothing if those nodes cannot hold the model with its present context.
std::optional<Placement> Balancer::try_place(std::vector<NodeFacts> nodes, SplitMode split) const try {
  DeploymentOptions options = options_;
  options.split = split;
  return place(placement_.config, std::move(nodes), options, {}, 0);
} catch (const DoesNotFit&) {
  return std::nullopt;
}

// These two return what the wasteful periods would have taken after the change.
double Balancer::try_other_rows(Adjustment& change) const {
  double seconds = seconds_in(wasteful_);
  const std::optional<Placement> shifted = try_place(change.nodes, SplitMode::rows);
  if (shifted && !are_near(placement_.plan.shares, shifted->plan.shares)) {
    seconds = seconds_at(wasteful_, {shifted->plan.shares.begin(), shifted->plan.shares.end()});
  }
  if (const auto [rank, without] = best_spare(wasteful_); without < gain_worth_a_node * seconds) {
    std::vector<NodeFacts> others = change.nodes;
    if (rank == 0) {
      others[0].only_leads = true;
    } else {
      others.erase(others.begin() + static_cast<ptrdiff_t>(rank));
    }
    if (try_place(std::move(others), SplitMode::rows)) {
      seconds = without;
      make_spare(change, rank);
    }
  }
  return seconds;
}

double Balancer::try_other_split(Adjustment& change) const {
  const std::optional<Placement> shifted = try_place(change.nodes, options_.split);
  if (!shifted) return seconds_in(wasteful_);
  const auto seconds_with = [&](const Plan& plan) {
    return forecast(placement_.config, change.nodes, plan).seconds_per_reply_token();
  };
  return seconds_in(wasteful_) * seconds_with(shifted->plan) / seconds_with(placement_.plan);
}

// An idle node shows no speed in real work, whereas a spare is measured again.
std::optional<Adjustment> Balancer::spare_a_slow_idler() const {
  for (size_t rank = 0; rank < placement_.nodes.size(); ++rank) {
    const NodeFacts& node = placement_.nodes[rank];
    if (partition_->stage_of(rank) || node.only_leads || node.pace * notable_change_of_pace > 1) continue;
    Adjustment change{.nodes = placement_.nodes, .rest = rest()};
    make_spare(change, rank);
    return change;
  }
  return std::nullopt;
}

net::Clock::duration Balancer::rest() const {
  const double seconds = (least_rest_seconds + 2 * load_seconds_) * patience_ * patience_;
  return std::chrono::seconds(std::lround(std::min(seconds, most_rest_seconds)));
}

std::optional<Adjustment> Balancer::adjust() {
  if (std::optional<Adjustment> change = spare_a_slow_idler()) return change;
  const double taken = seconds_in(wasteful_);
  if (taken < least_evidence_seconds) return std::nullopt;
  if (seconds_since_change_ > lasting_change_seconds) patience_ = 1;

  Adjustment change{"the nodes' speeds have changed, so their shares change too", nodes_in(wasteful_)};
  const double seconds = shares_all_rows() ? try_other_rows(change) : try_other_split(change);
  if (taken < gain_worth_a_load * seconds) {
    wasteful_ = Period(wasteful_.size());  // memory rules the better plans out
    return std::nullopt;
  }
  if (taken - seconds < patience_ * load_seconds_) return std::nullopt;
  change.rest = rest();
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
  const std::optional<Placement> with_it = try_place(std::move(nodes), options_.split);
  const auto seconds_of = [](const Placement& placement) {
    return forecast(placement.config, placement.nodes, placement.plan).seconds_per_reply_token();
  };
  return with_it && seconds_of(placement_) > gain_worth_a_node * seconds_of(*with_it);
}

}  // namespace bramble
