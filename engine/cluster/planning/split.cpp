#include "engine/cluster/planning/split.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/gpu_plans.h"
#include "engine/cluster/planning/memory_budget.h"

namespace bramble {
namespace {

// So that the noise of measurement seldom changes the plan, which would cost transfers.
constexpr double gain_worth_another_split = 1.03;
constexpr double gain_worth_leaving_the_last = 1.1;
// A link that takes this many times as long as the next better one is of another kind.
constexpr double other_kind_of_link = 2;

using Ranks = std::vector<size_t>;

class SplitSearch {
 public:
  SplitSearch(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& by_rows,
              Shares for_stages, const Grouping& last, size_t preferred_context)
      : best(by_rows),
        config_(config),
        nodes_(nodes),
        preferred_context_(preferred_context),
        shares_(std::move(for_stages)),
        last_(last) {
    const size_t context = context_of(by_rows);
    least_context_ = std::clamp<size_t>(context, 1, std::max(preferred_context, 2 * useful_context));
    if (context > 0) best_cost_ = cost_of_plan(by_rows);
  }

  // Leaves out the slowest nodes one by one, and likewise those with the worst links.
  void run() {
    Ranks by_speed(nodes_.size());
    std::iota(by_speed.begin(), by_speed.end(), 0);
    if (nodes_[0].only_leads) by_speed.erase(by_speed.begin());
    std::ranges::sort(by_speed, {}, [&](size_t rank) { return speed_order(rank); });
    const Ranks by_link = sorted_by_link(by_speed);
    std::set<std::set<size_t>> tried;
    for (auto count = std::ssize(by_speed); count > 1; --count) {
      for (const Ranks& all : {by_speed, by_link}) {
        const Ranks some(all.begin(), all.begin() + count);
        if (tried.emplace(some.begin(), some.end()).second) try_stages_of(sorted_by_link(some));
      }
    }
    for (const size_t rank : by_speed) {
      if (has_gpus()) consider(plan_of({{rank}}));
      consider_alone(with_layers(plan_of({{rank}})));
    }
  }

  Plan best;

 private:
  // The fastest first, and equal ones by rank.
  std::pair<int64_t, size_t> speed_order(size_t rank) const { return {-int64_t{shares_[rank]}, rank}; }

  // For the bytes of a usual exchange.
  double link_seconds(size_t rank) const {
    return nodes_[rank].link.delay_seconds + nodes_[rank].link.seconds_to_send(4096);
  }

  Ranks sorted_by_link(Ranks ranks) const {
    std::ranges::sort(ranks, {},
                      [&](size_t rank) { return std::pair(link_seconds(rank), speed_order(rank)); });
    return ranks;
  }

  // The nodes with the best links share a stage, and each other one has its own.
  void try_stages_of(const Ranks& by_link) {
    for (size_t wired = by_link.size(); wired > 0; --wired) {
      if (wired > 1 && wired < by_link.size() &&
          link_seconds(by_link[wired]) < other_kind_of_link * link_seconds(by_link[wired - 1])) {
        continue;
      }
      std::vector<Ranks> groups{Ranks(by_link.begin(), by_link.begin() + static_cast<ptrdiff_t>(wired))};
      for (const size_t rank : std::span(by_link).subspan(wired)) groups.push_back({rank});
      std::ranges::sort(groups);  // by rank, so that noise does not change their order
      try_orders_of(std::move(groups));
    }
  }

  // The last stage has the head. On the root that saves the logits' way, and on the fastest group their time.
  void try_orders_of(std::vector<Ranks> groups) {
    const auto with_root =
        std::ranges::find_if(groups, [](const Ranks& group) { return std::ranges::count(group, 0) > 0; });
    if (with_root != groups.end()) std::rotate(with_root, with_root + 1, groups.end());
    consider(plan_of(groups));
    const auto speed_of = [&](const Ranks& group) {
      return std::accumulate(group.begin(), group.end(), size_t{0},
                             [&](size_t sum, size_t rank) { return sum + shares_[rank]; });
    };
    const auto fastest = std::ranges::max_element(groups, {}, speed_of);
    if (speed_of(*fastest) == speed_of(groups.back())) return;
    std::rotate(fastest, fastest + 1, groups.end());
    consider(plan_of(groups));
  }

  Plan plan_of(const std::vector<Ranks>& groups) const {
    Plan plan{Shares(nodes_.size()), std::vector<uint32_t>(nodes_.size())};
    for (uint32_t stage = 0; stage < groups.size(); ++stage) {
      for (const size_t rank : groups[stage]) {
        plan.shares[rank] = shares_[rank];
        plan.stages[rank] = stage;
      }
    }
    return plan;
  }

  bool has_gpus() const {
    return std::ranges::any_of(nodes_, [](const NodeFacts& node) { return node.info.has_gpu(); });
  }

  size_t wanted_context() const { return std::max(preferred_context_, least_context_); }
  Plan with_layers(const Plan& plan) const {
    return with_gpu_layers(config_, nodes_, plan, wanted_context());
  }

  // With the GPUs full, and with no more than their CPUs' shares.
  void consider(const Plan& for_cpus) {
    if (has_gpus()) try_plan(with_layers(with_gpus_filled(config_, nodes_, for_cpus, wanted_context())));
    try_plan(with_layers(with_gpus_apart(nodes_, for_cpus)));
  }

  // Fitting a plan into memory is slow, so only one that promises a gain gets that far.
  void try_plan(const Plan& wanted) {
    const auto gains = [&](const Plan& plan) {
      return gain_worth_another_split * cost_of_plan(plan) < best_cost_;
    };
    if (!gains(wanted) || !could_hold(config_, nodes_, wanted)) return;
    const Plan plan = within_memory(config_, nodes_, wanted, wanted_context());
    if (context_of(plan) >= least_context_ && gains(plan)) take(plan);
  }

  // It wins by any margin, and with any context but one that is shorter than an earlier plan's.
  void consider_alone(const Plan& plan) {
    const bool gains = cost_of_plan(plan) < best_cost_ || seconds_of(plan) < seconds_of(best);
    const size_t least = std::clamp<size_t>(preferred_context_, 1, least_context_);
    if (gains && context_of(plan) >= least) take(plan);
  }

  void take(const Plan& plan) {
    best = plan;
    best_cost_ = cost_of_plan(plan);
  }

  double cost_of_plan(const Plan& plan) const {
    return seconds_of(plan) / (grouping_of(config_.spec, plan) == last_ ? gain_worth_leaving_the_last : 1);
  }

  double seconds_of(const Plan& plan) const {
    return forecast(config_, nodes_, plan).seconds_per_reply_token();
  }

  // 0 if it does not fit.
  size_t context_of(const Plan& plan) const try {
    return fit_context(config_, nodes_, plan, wanted_context());
  } catch (const DoesNotFit&) {
    return 0;
  }

  const ModelConfig& config_;
  std::span<const NodeFacts> nodes_;
  size_t preferred_context_;
  Shares shares_;
  const Grouping& last_;
  size_t least_context_ = 0;
  double best_cost_ = INFINITY;
};

}  // namespace

Grouping grouping_of(const ModelSpec& spec, const Plan& plan) {
  Grouping grouping(plan.shares.size());
  uint32_t number = 0;
  for (const Stage& stage : Partition(spec, plan).stages) {
    ++number;
    for (const size_t rank : stage.ranks) grouping[rank] = number;
  }
  return grouping;
}

Plan split_by_layers(Shares shares) {
  std::vector<uint32_t> stages(shares.size());
  std::iota(stages.begin(), stages.end(), 0);
  stages[0] = static_cast<uint32_t>(stages.size());
  return {std::move(shares), std::move(stages)};
}

Shares shares_for_stages(const ModelConfig& config, std::span<const NodeFacts> nodes) {
  std::vector<NodeFacts> unlinked(nodes.begin(), nodes.end());
  for (NodeFacts& node : unlinked) node.link = {};
  return shares_by_speed(config, unlinked);
}

Plan best_split(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& by_rows,
                const Shares& for_stages, const Grouping& last, size_t preferred_context) {
  SplitSearch search(config, nodes, by_rows, for_stages, last, preferred_context);
  search.run();
  return search.best;
}

}  // namespace bramble
