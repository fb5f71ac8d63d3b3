#include "engine/cluster/membership/spares.h"

#include <algorithm>
#include <utility>

namespace bramble {
namespace {

constexpr net::Clock::duration shortest_rest = std::chrono::seconds(5);
constexpr net::Clock::duration longest_rest = std::chrono::hours(1);
constexpr net::Clock::duration longest_between_trials = std::chrono::minutes(5);
// A worker that is set aside again within this time was recalled in error.
constexpr std::chrono::minutes lasting_recall{10};

}  // namespace

void Spares::add(uint64_t worker, WeightType type, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[worker];
  const net::Clock::duration rest = now - entry.since < lasting_recall
                                        ? std::clamp(4 * entry.rest, shortest_rest, longest_rest)
                                        : shortest_rest;
  entry = {true, type, now, rest, now + rest};
}

void Spares::recall(uint64_t worker, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  entries_[worker].is_spare = false;
  entries_[worker].since = now;
}

bool Spares::recall_all() {
  const bool were_any = !empty();
  const std::lock_guard lock(mutex_);
  entries_.clear();
  trials_.clear();
  return were_any;
}

bool Spares::contains(uint64_t worker) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(worker) && entries_.at(worker).is_spare;
}

bool Spares::empty() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::none_of(entries_, [](const auto& entry) { return entry.second.is_spare; });
}

// A trial keeps the worker's cores busy for half a second, so they grow rarer as it stays slow.
std::optional<WeightType> Spares::begin_trial(uint64_t worker, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(worker);
  if (found == entries_.end() || !found->second.is_spare || now < found->second.next_trial) return {};
  Entry& entry = found->second;
  entry.next_trial = now + std::clamp((now - entry.since) / 10, shortest_rest, longest_between_trials);
  return entry.type;
}

void Spares::record_trial(NodeFacts worker) {
  const std::lock_guard lock(mutex_);
  const uint64_t id = worker.info.id;
  trials_[id] = std::move(worker);
}

std::vector<NodeFacts> Spares::take_trials() {
  const std::lock_guard lock(mutex_);
  std::vector<NodeFacts> trials;
  for (auto& [id, worker] : std::exchange(trials_, {})) {
    if (entries_.contains(id) && entries_.at(id).is_spare) trials.push_back(std::move(worker));
  }
  return trials;
}

}  // namespace bramble
