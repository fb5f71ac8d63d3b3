// A cluster that is up: from enlisting the workers until the first loss or change.
#pragma once

#include <functional>
#include <optional>

#include "engine/cluster/planning/placement.h"
#include "engine/cluster/rank.h"
#include "engine/cluster/root.h"
#include "engine/cluster/root/roster.h"

namespace bramble {

// Methods throw net::LinkError, which roster().explain turns into the cause.
class RootSession {
 public:
  explicit RootSession(SessionId id) : roster_(id) {}

  Roster& roster() { return roster_; }
  Rank& rank() { return *rank_; }
  const Placement& placement() const { return placement_; }

  // Assigns the shares and fills them, all ranks at once. Tells `on_progress` the fraction done, now and
  // then. Returns the bytes of weights that it had to send.
  uint64_t load(const ModelDescription& model, Placement placement, const RootOptions& options,
                Compute& compute, const std::function<void(double)>& on_progress);

  // Asks every rank, in rank order.
  std::vector<NodeReport> reports(bool measure_bandwidth);

 private:
  void assign(const ModelId& model, const RootOptions& options, Compute& compute);

  Placement placement_;
  // Declared first so that the channels close first: workers then learn that the root left, not a peer.
  std::optional<Rank> rank_;
  Roster roster_;
};

}  // namespace bramble
