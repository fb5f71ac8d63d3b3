#include "engine/cluster/membership/quarantine.h"

#include <algorithm>

namespace bramble {
namespace {

// Each new try interrupts a cluster that works.
constexpr net::Clock::duration longest_time = std::chrono::hours(1);

}  // namespace

void Quarantine::add(const net::Address& caller, const net::Address& callee, std::string reason,
                     net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return now > entry.second.end + longest_time; });
  Entry& entry = entries_[{caller, callee}];
  entry.reason = std::move(reason);
  entry.time = std::min(std::max(2 * entry.time, first_time_), longest_time);
  entry.end = now + entry.time;
}

void Quarantine::shorten() {
  const std::lock_guard lock(mutex_);
  for (auto& [pair, entry] : entries_) entry.end = std::min(entry.end, net::Clock::now() + first_time_);
}

bool Quarantine::lift() {
  const std::lock_guard lock(mutex_);
  const auto now = net::Clock::now();
  bool was_any = false;
  for (auto& [pair, entry] : entries_) was_any |= std::exchange(entry.end, std::min(entry.end, now)) > now;
  return was_any;
}

bool Quarantine::knows(const net::Address& callee) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry.first.second == callee && net::Clock::now() < entry.second.end + longest_time;
  });
}

std::map<net::Address, std::string> Quarantine::left_out(net::Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  std::map<net::Address, size_t> faults;
  for (const auto& [pair, entry] : entries_) {
    if (now >= entry.end) continue;
    ++faults[pair.first];
    ++faults[pair.second];
  }
  std::map<net::Address, std::string> workers;
  for (const auto& [pair, entry] : entries_) {
    const auto& [caller, callee] = pair;
    if (now >= entry.end || workers.contains(caller) || workers.contains(callee)) continue;
    // A closed port is the likelier fault, unless the caller fails with others too.
    workers.emplace(faults[caller] > faults[callee] ? caller : callee, entry.reason);
  }
  return workers;
}

}  // namespace bramble
