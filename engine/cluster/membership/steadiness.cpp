#include "engine/cluster/membership/steadiness.h"

#include <algorithm>
#include <utility>

namespace bramble {
namespace {

// A worker that was up for longer than this has been worth its loads.
constexpr std::chrono::minutes brief_stay{2};

}  // namespace

void Steadiness::record_loss(const net::Address& worker, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  History& history = lost_[worker];
  if (!std::exchange(history.id, std::nullopt)) return;
  const net::Clock::duration stay = now - history.up_since;
  history.time_to_prove = stay < brief_stay ? std::max(least_time_, 2 * stay) : net::Clock::duration();
}

std::optional<net::Clock::duration> Steadiness::record_probe(const net::Address& worker,
                                                             std::optional<uint64_t> id,
                                                             net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = lost_.find(worker);
  if (found == lost_.end()) return std::nullopt;
  History& history = found->second;
  if (std::exchange(history.id, id) != id) history.up_since = now;
  if (!id || now - history.up_since >= history.time_to_prove) return std::nullopt;
  return history.time_to_prove;
}

bool Steadiness::waive() {
  const std::lock_guard lock(mutex_);
  bool was_any = false;
  for (auto& [worker, history] : lost_) {
    was_any |= std::exchange(history.time_to_prove, {}) > net::Clock::duration();
  }
  return was_any;
}

}  // namespace bramble
