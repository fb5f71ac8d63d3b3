// Workers that only slowed the others. They wait until they are fast again, or are needed. So may the root,
// which then leads without a share.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/cluster/node_facts.h"
#include "net/link.h"

namespace bramble {

// Workers are known by NodeInfo::id, so one that is restarted is no spare. Thread-safe.
class Spares {
 public:
  // Its speed is to be measured at `type`, for the first time after `rest`.
  void add(uint64_t worker, WeightType type, net::Clock::duration rest,
           net::Clock::time_point now = net::Clock::now());
  void recall(uint64_t worker);
  // Returns whether there were any.
  bool recall_all();

  bool contains(uint64_t worker) const;
  bool empty() const;

  // If it is time to measure that worker again, sets the next time and returns the type.
  std::optional<WeightType> begin_trial(uint64_t worker, net::Clock::time_point now = net::Clock::now());
  void record_trial(NodeFacts worker);
  std::vector<NodeFacts> take_trials();

 private:
  struct Entry {
    WeightType type{};
    net::Clock::time_point since;
    net::Clock::time_point next_trial;
  };

  mutable std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
  std::map<uint64_t, NodeFacts> trials_;
};

}  // namespace bramble
