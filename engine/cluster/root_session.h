// A cluster that is up: from enlisting the workers until the first loss.
#pragma once

#include <optional>

#include "engine/cluster/memory_budget.h"
#include "engine/cluster/rank.h"
#include "engine/cluster/roster.h"

namespace bramble {

// Methods throw net::LinkError, which roster().explain turns into the cause.
class RootSession {
 public:
  Roster& roster() { return roster_; }
  Rank& rank() { return *rank_; }

  // In rank order.
  std::vector<NodeMemory> memory() const;

  // Assigns the shares and fills them, all ranks at once.
  void load(const ModelDescription& model, const ModelConfig& config, Compute& compute);

 private:
  void send_share(const ModelDescription& model, size_t rank);
  void load_own_share(const ModelDescription& model, ThreadPool& pool);

  // Declared first so that the channels close first: workers then learn that the root left, not a peer.
  std::optional<Rank> rank_;
  Roster roster_;
};

}  // namespace bramble
