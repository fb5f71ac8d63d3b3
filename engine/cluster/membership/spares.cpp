#include "engine/cluster/membership/spares.h"

#include <algorithm>
#include <utility>

namespace bramble {
namespace {

constexpr net::Clock::duration shortest_between_trials = std::chrono::seconds(5);
constexpr net::Clock::duration longest_between_trials = std::chrono::minutes(5);

}  // namespace

void Spares::add(uint64_t worker, WeightType type, net::Clock::duration rest, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  entries_[worker] = {type, now, now + rest};
}

void Spares::recall(uint64_t worker) {
  const std::lock_guard lock(mutex_);
  entries_.erase(worker);
}

bool Spares::recall_all() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(entries_, {}).empty();
}

bool Spares::contains(uint64_t worker) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(worker);
}

bool Spares::empty() const {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

// A trial keeps the worker's cores busy for half a second, so they grow rarer as it stays slow.
std::optional<WeightType> Spares::begin_trial(uint64_t worker, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(worker);
  if (found == entries_.end() || now < found->second.next_trial) return {};
  Entry& entry = found->second;
  entry.next_trial =
      now + std::clamp((now - entry.since) / 10, shortest_between_trials, longest_between_trials);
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
    if (entries_.contains(id)) trials.push_back(std::move(worker));
  }
  return trials;
}

}  // namespace bramble
