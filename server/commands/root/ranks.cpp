#include "server/commands/root/ranks.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/cpu/machine.h"
#include "engine/kernels/dispatch.h"
#include "server/commands/process/reach.h"

namespace bramble {
namespace {

void check_workers_can_meet(const Settings& settings) {
  if (settings.local_workers == 0) return;
  for (const net::Address& worker : settings.workers) {
    if (is_loopback(worker.host)) continue;
    throw UsageError(
        fmt::format("--local-workers listen on loopback, where worker {} cannot reach them; start them with "
                    "'bramble worker --host 0.0.0.0' and list them in --workers",
                    net::to_string(worker)));
  }
}

}  // namespace

size_t threads_per_rank(const Settings& settings, size_t cores) {
  if (settings.nthreads > 0 || settings.local_workers == 0) return settings.nthreads;
  return std::max<size_t>(1, cores / (settings.local_workers + 1));
}

Ranks::Ranks(const Settings& settings)
    : options_{.workers = settings.workers,
               .threads = threads_per_rank(settings, default_thread_count()),
               .context = settings.max_seq_len,
               .batch_size = settings.batch_size,
               .kernels = &default_kernel_set()} {
  check_workers_can_meet(settings);
  // The workers share the root's stderr, where their routine messages would only repeat its own.
  const std::string log_level = settings.log_level == "info" ? "warn" : settings.log_level;
  const std::vector<std::string> flags{"--nthreads",  std::to_string(options_.threads),
                                       "--cache-dir", settings.cache_dir.string(),
                                       "--log-level", log_level};
  for (size_t i = 0; i < settings.local_workers; ++i) {
    options_.workers.push_back(local_workers_.emplace_back(flags).address());
  }
}

std::string_view Ranks::kernel_name() const {
  return kernel_set_name(*options_.kernels);
}

}  // namespace bramble
