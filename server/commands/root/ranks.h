// From the settings to the ranks that will compute: this process, its local workers and the listed ones.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "engine/cluster/deployment.h"
#include "server/commands/root/local_worker.h"
#include "server/settings/settings.h"

namespace bramble {

// --nthreads if given, else an equal part of the cores for each local rank. A lone rank gets 0: it measures.
size_t threads_per_rank(const Settings& settings, size_t cores);

// Must outlive the WorkerGroup or Engine that uses its options.
class Ranks {
 public:
  // Chooses the kernels and starts the local workers. Throws for a bad BRAMBLE_ISA.
  explicit Ranks(const Settings& settings);

  const RootOptions& options() const { return options_; }
  std::string_view kernel_name() const;

 private:
  std::vector<LocalWorker> local_workers_;
  RootOptions options_;
};

}  // namespace bramble
