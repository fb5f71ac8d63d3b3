// From the settings to the ranks that will compute: this process, its local workers and the listed ones.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/cluster/deployment.h"
#include "server/commands/root/local_worker.h"
#include "server/settings/settings.h"

namespace bramble {

// --nthreads if given, else an equal part of the cores for each local rank. A lone rank gets 0: it measures.
size_t threads_per_rank(const Settings& settings, size_t cores);

// Without what only a server needs.
DeploymentOptions deployment_options(const Settings& settings);
// --link, or a usual one.
net::LinkSpeed assumed_link(const Settings& settings);

// Must outlive the WorkerGroup or Engine that uses its options.
class Ranks {
 public:
  // Chooses the kernels and the GPU, and starts the local workers, which use none. Throws for a bad
  // BRAMBLE_ISA or --gpu.
  explicit Ranks(const Settings& settings);

  const RootOptions& options() const { return options_; }

 private:
  std::vector<LocalWorker> local_workers_;
  RootOptions options_;
};

}  // namespace bramble
