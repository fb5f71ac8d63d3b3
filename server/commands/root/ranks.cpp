#include "server/commands/root/ranks.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/cpu/machine.h"
#include "engine/kernels/dispatch.h"

namespace bramble {
namespace {

size_t local_worker_count(const Settings& settings) {
  return settings.emulated_nodes > 0 ? settings.emulated_nodes - 1 : settings.local_workers;
}

net::Emulation emulation_of(const Settings& settings) {
  if (settings.emulated_nodes == 0) return {settings.link};
  return {assumed_link(settings), true};
}

void check(const Settings& settings) {
  if (settings.emulated_nodes > 0) {
    if (!settings.workers.empty() || settings.local_workers > 0 || settings.discover) {
      throw UsageError("--emulate-nodes starts all the nodes itself, so leave out the workers");
    }
    if (settings.nthreads > 1) throw UsageError("an emulated node has one thread, so leave out --nthreads");
    if (settings.gpu.index || settings.gpu.is_automatic) {
      throw UsageError("an emulated node has no GPU, so leave out --gpu");
    }
  }
  if (settings.discover && !settings.cluster_key) {
    throw UsageError(
        "--discover finds the workers that hold the cluster key, and there is none; see 'bramble keygen'");
  }
  if (settings.shares.empty()) return;
  if (settings.discover) {
    throw UsageError("--shares needs the workers listed in --workers, so leave out --discover");
  }
  if (const size_t nodes = 1 + settings.workers.size() + local_worker_count(settings);
      settings.shares.size() != nodes) {
    throw UsageError(fmt::format("--shares needs {} numbers, the root's and one for each worker, and has {}",
                                 nodes, settings.shares.size()));
  }
}

}  // namespace

size_t threads_per_rank(const Settings& settings, size_t cores) {
  if (settings.emulated_nodes > 0) return 1;
  if (settings.nthreads > 0 || settings.local_workers == 0) return settings.nthreads;
  return std::max<size_t>(1, cores / (settings.local_workers + 1));
}

DeploymentOptions deployment_options(const Settings& settings) {
  return {.context = settings.max_seq_len,
          .batch_size = settings.batch_size,
          .shares = settings.shares,
          .split = settings.split,
          .emulation = emulation_of(settings),
          .cache_dir = settings.cache_dir,
          .kv_type = settings.kv_type};
}

net::LinkSpeed assumed_link(const Settings& settings) {
  return settings.link == net::LinkSpeed{} ? net::parse_link_speed(usual_link) : settings.link;
}

Ranks::Ranks(const Settings& settings)
    : options_{.group = {.workers = settings.workers,
                         .threads = threads_per_rank(settings, default_thread_count()),
                         .kernels = &default_kernel_set(),
                         .key = settings.cluster_key,
                         .discover = settings.discover,
                         .worker_wait = settings.worker_wait},
               .deployment = deployment_options(settings)} {
  check(settings);
  // Side by side they would share the memory's bandwidth, which separate machines do not.
  if (settings.emulated_nodes > 0) keep_to_one_cpu();
  options_.group.gpu = choose_gpu(settings.gpu, options_.group.threads);
  // The workers share the root's stderr, where their routine messages would only repeat its own.
  const std::string log_level = settings.log_level == "info" ? "warn" : settings.log_level;
  // The model file is on their own disk already, so they keep no second copy.
  const std::vector<std::string> flags{"--host=127.0.0.1", "--shard-cache-size=off",
                                       "--log-level=" + log_level,
                                       fmt::format("--nthreads={}", options_.group.threads)};
  for (size_t i = 0; i < local_worker_count(settings); ++i) {
    options_.group.workers.push_back(local_workers_.emplace_back(flags, settings.cluster_key).address());
  }
}

}  // namespace bramble
