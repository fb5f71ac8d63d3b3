#include "engine/cluster/root/muster.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/planning/steady_portions.h"
#include "engine/cpu/sleep.h"

namespace bramble {
namespace {

constexpr net::Milliseconds retry_interval{250};
constexpr size_t most_faults = 3;
// A smaller model runs from the CPUs' caches, where the measured speeds say little.
constexpr size_t least_bytes_worth_measuring = 32 << 20;

const Sighting* find(const std::vector<Sighting>& sightings, const net::Address& address) {
  const auto found =
      std::ranges::find(sightings, address, [](const Sighting& one) { return one.peer.address; });
  return found == sightings.end() ? nullptr : &*found;
}

bool has(const std::vector<Sighting>& sightings, const Sighting& worker) {
  return find(sightings, worker.peer.address) != nullptr ||
         std::ranges::find(sightings, worker.id, &Sighting::id) != sightings.end();
}

std::string problems_of(const std::vector<AbsentWorker>& workers) {
  std::string text;
  for (const AbsentWorker& worker : workers) text += (text.empty() ? "" : "; ") + worker.problem;
  return text;
}

}  // namespace

Muster::Muster(const ModelConfig& config, const RootOptions& options, Compute& compute)
    : config_(config), options_(options), compute_(compute), scout_(options, compute.id) {}

// The listed and discovered workers, and the last session's, that cannot be had.
std::vector<AbsentWorker> Muster::absent_from(const Census& census, const std::set<uint64_t>& excused) const {
  std::vector<AbsentWorker> absent;
  for (const auto* workers : {&census.missing, &census.others}) {
    for (const Sighting& worker : *workers) absent.push_back({worker.peer.name, worker.problem});
  }
  for (const Sighting& member : members_) {
    if (has(census.usable, member) || has(census.missing, member) || has(census.others, member)) continue;
    const Sighting* seen = find(census.unusable, member.peer.address);
    if (seen == nullptr && excused.contains(member.id)) continue;
    absent.push_back({member.peer.name, seen != nullptr ? seen->problem : member.peer.name + " is gone"});
  }
  return absent;
}

// Waiting is cheap beside a new plan, for which every node loads its share again.
bool Muster::should_wait(const Census& census, net::Clock::time_point since) const {
  if (!was_up_ && !options_.is_elastic) return !census.missing.empty();
  if (net::Clock::now() - since >= options_.worker_wait) return false;
  if (!was_up_) return !census.missing.empty();
  return !std::ranges::all_of(members_, [&](const Sighting& member) { return has(census.usable, member); });
}

Placement Muster::place(RootSession& session, const Census& census, bool needs_speeds) {
  for (const Sighting& worker : census.usable) session.roster().enlist(worker.peer, options_.key);
  const bool by_speed =
      options_.shares.empty() && !census.usable.empty() &&
      Weights::bytes_needed(config_, make_plan(config_.hyper, {1})[0]) >= least_bytes_worth_measuring;
  Placement placement{config_, survey_.facts(session.roster(), compute_, config_.type_of({Role::gate}),
                                             by_speed || needs_speeds)};
  std::vector<NodeFacts>& nodes = placement.nodes;
  nodes[0].draft_bytes = options_.draft_bytes;
  if (options_.link != net::LinkSpeed{}) {
    for (NodeFacts& node : nodes) node.link = options_.link;
  }

  std::vector<double> shares(nodes.size());
  for (size_t rank = 0; rank < nodes.size() && !options_.shares.empty(); ++rank) {
    shares[rank] = options_.shares.at(rank == 0 ? 0 : census.usable[rank - 1].entry.value() + 1);
  }
  placement.portions =
      by_speed ? steady_portions(options_.cache_dir, config_, nodes, portions_by_speed(config_, nodes))
               : to_portions(shares);
  // Shares that a user gave are kept to the letter, as long as all their nodes are there.
  if (options_.shares.empty() || !census.missing.empty()) {
    placement.portions = within_memory(config_, nodes, placement.portions, largest_context_);
  }
  placement.config.context = fit_context(config_, nodes, placement.portions, largest_context_);
  placement.resting_positions =
      resting_positions(placement.config, placement.portions, options_.prefix_cache_bytes);
  placement.config.spare_positions =
      std::min(placement.resting_positions, spare_positions(placement.config, nodes, placement.portions));
  return placement;
}

std::string Muster::handle_fault(const Roster::Fault& fault) {
  if (!fault.worker) return fault.message;
  // A worker that cannot be dialled may merely have died, which the next look will show.
  const size_t faults = ++faults_[*fault.worker];
  if (faults < (fault.unreachable ? 2 : most_faults)) return fault.message;
  if (!was_up_ && !options_.is_elastic) throw std::runtime_error(fault.message);
  spdlog::warn("{}", fault.message);
  faults_.erase(*fault.worker);
  scout_.quarantine().add(*fault.worker, fault.unreachable.value_or(*fault.worker), fault.message);
  return fault.message;
}

// A name may come to stand for more workers, as when a service's containers start one by one.
bool Muster::may_grow() const {
  const auto is_name = [](const net::Address& worker) { return !net::is_numeric(worker.host); };
  return options_.is_elastic && (options_.discover || std::ranges::any_of(options_.workers, is_name));
}

// A worker with too little memory must not stop a cluster that worked without it.
bool Muster::leave_out_newcomers(const Census& census, const std::string& reason) {
  const auto is_present = [&](const Sighting& member) { return has(census.usable, member); };
  if (!was_up_ || census.usable.size() == members_.size() || !std::ranges::all_of(members_, is_present)) {
    return false;
  }
  for (const Sighting& worker : census.usable) {
    if (!has(members_, worker)) scout_.quarantine().add(worker.peer.address, worker.peer.address, reason);
  }
  return true;
}

std::unique_ptr<RootSession> Muster::gather(const std::stop_token& stop, const Report& report, const Use& use,
                                            bool needs_speeds) {
  scout_.rest();
  bool was_stuck = false;
  for (auto start = net::Clock::now(); !stop.stop_requested(); sleep_unless_stopped(retry_interval, stop)) {
    compute_.share.release_unless_complete();
    const Census census = scout_.look();
    const std::vector<AbsentWorker> absent = absent_from(census, {});
    for (const Sighting& worker : census.missing) {
      if (worker.is_refusal && !was_up_) throw std::runtime_error(worker.problem);
    }
    if (should_wait(census, start)) {
      report({"waiting for the workers: " + problems_of(absent)}, absent);
      continue;
    }

    auto session = std::make_unique<RootSession>(SessionId{compute_.id, ++sessions_});
    const std::stop_callback on_stop(stop,
                                     [alarm = session->roster().alarm()]() mutable { alarm.request_stop(); });
    try {
      const Placement placement = place(*session, census, needs_speeds);
      const std::vector<AbsentWorker> missed = absent_from(census, leavers_);
      if (!missed.empty()) spdlog::warn("going on without some workers: {}", problems_of(missed));
      report({"loading the model"}, missed);
      use(*session, placement);
      largest_context_ = std::max(largest_context_, placement.config.context);
      was_up_ = true;
      members_ = census.usable;
      leavers_.clear();
      scout_.watch(members_);
      return session;
    } catch (const net::LinkError& error) {
      if (stop.stop_requested()) break;
      start = net::Clock::now();
      report({"waiting for the workers: " + handle_fault(session->roster().explain(error.what()))}, absent);
    } catch (const DoesNotFit& error) {
      if (!was_up_ && absent.empty() && !may_grow()) throw;
      if (leave_out_newcomers(census, error.what())) continue;
      scout_.quarantine().shorten();
      // The amounts change from one try to the next, and would flood the log.
      if (!std::exchange(was_stuck, true)) spdlog::warn("{}", error.what());
      const std::string awaited =
          absent.empty() ? "more workers or memory" : "the workers: " + problems_of(absent);
      report({fmt::format("the nodes at hand cannot hold the model; waiting for {}", awaited), true}, absent);
    }
  }
  return nullptr;
}

}  // namespace bramble
