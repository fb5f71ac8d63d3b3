// Finds the workers that a root could use, and watches for more while it serves.
#pragma once

#include <condition_variable>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "engine/cluster/protocol.h"
#include "engine/cluster/root.h"
#include "engine/cluster/root/quarantine.h"

namespace bramble {

struct Sighting {
  Peer peer;
  std::optional<size_t> entry;  // in RootOptions::workers; none if it was discovered
  uint64_t id = 0;
  std::string problem;  // why it cannot be used; empty if it can
  bool is_refusal = false;
  bool is_busy = false;
};

struct Census {
  std::vector<Sighting> usable;  // each worker once, in an order that is the same at every start
  std::vector<Sighting> unusable;
  std::vector<Sighting> missing;  // of those, one for each entry that has no usable worker
  std::vector<Sighting> others;   // and of the rest, those that are known to be workers
};

class Scout {
 public:
  // `options` must outlive it.
  Scout(const RootOptions& options, uint64_t root_id);

  // Looks the names up again and probes all addresses at once. Takes up to a few seconds.
  Census look() { return look({}); }
  Quarantine& quarantine() { return quarantine_; }

  // From now until rest(), looks every other second for workers besides these.
  void watch(std::vector<Sighting> members);
  void rest();
  // Of the latest such look: those that could join, and those that cannot.
  Census news() const;

 private:
  Census look(const std::vector<Sighting>& members);
  std::vector<Sighting> look_up(size_t entry);
  void probe(Sighting& sighting) const;
  void keep_watch(const std::stop_token& stop);

  const RootOptions& options_;
  const uint64_t root_id_;
  Quarantine quarantine_;
  mutable std::mutex mutex_;
  std::condition_variable_any wakeup_;
  std::vector<std::vector<net::Address>> last_addresses_;  // per entry, for when its name fails to resolve
  std::optional<std::vector<Sighting>> members_;           // none while at rest
  size_t watch_number_ = 0;
  Census news_;
  std::jthread watcher_;
};

}  // namespace bramble
