// Finds the workers that a root could use, and watches for more while it serves.
#pragma once

#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/cluster/membership/group_options.h"
#include "engine/cluster/membership/quarantine.h"
#include "engine/cluster/membership/spares.h"
#include "engine/cluster/membership/steadiness.h"
#include "engine/cluster/protocol.h"

namespace bramble {

struct FoundWorker {
  Peer peer;
  std::optional<size_t> entry;  // in GroupOptions::workers; none if it was discovered
  uint64_t id = 0;
  std::string problem;  // why it cannot be used; empty if it can
  bool is_refusal = false;
  bool is_busy = false;
  bool is_kept_out = false;  // by the root, so there is no use in waiting for it
  bool is_spare = false;
  MachineHealth health;
};

struct SearchResult {
  std::vector<FoundWorker> usable;  // each worker once, in an order that is the same at every start
  std::vector<FoundWorker> unusable;
  std::vector<FoundWorker> missing;  // of those, one for each entry that has no usable worker
  std::vector<FoundWorker> others;   // and of the rest, those that are known to be workers
};

class WorkerFinder {
 public:
  // `options` must outlive it.
  WorkerFinder(const GroupOptions& options, uint64_t root_id);

  // Looks the names up again and probes all addresses at once. Takes up to a few seconds.
  SearchResult look() { return look({}); }
  Quarantine& quarantine() { return quarantine_; }
  Steadiness& steadiness() { return steadiness_; }
  Spares& spares() { return spares_; }

  // From now until rest(), looks every other second for workers besides these.
  void watch(std::vector<FoundWorker> members);
  void rest();
  // Of the latest such look: those that could join, and those that cannot.
  SearchResult news() const;

 private:
  SearchResult look(const std::vector<FoundWorker>& members);
  std::vector<FoundWorker> look_up(size_t entry);
  void probe(FoundWorker& worker) const;
  void keep_out(const std::vector<FoundWorker*>& probed);
  void try_spares(const SearchResult& search);
  void keep_watch(const std::stop_token& stop);

  const GroupOptions& options_;
  const uint64_t root_id_;
  Quarantine quarantine_;
  Steadiness steadiness_;
  Spares spares_;
  mutable std::mutex mutex_;
  std::vector<std::vector<net::Address>> last_addresses_;  // per entry, for when its name fails to resolve
  std::optional<std::vector<FoundWorker>> members_;        // none while at rest
  size_t watch_number_ = 0;
  SearchResult news_;
  std::jthread watcher_;
};

}  // namespace bramble
