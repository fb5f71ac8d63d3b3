#include "engine/cluster/worker.h"

#include <fmt/format.h>

#include "engine/kernels/dispatch.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/reach.h"
#include "server/commands/process/stop_signal.h"
#include "server/settings/settings.h"

namespace bramble {

void run_worker(const Settings& settings) {
  run_until_signal(settings.drain_time, [&](const std::stop_token& stop) {
    const WorkerOptions options{.listen = settings.listen,
                                .threads = settings.nthreads,
                                .kernels = &default_kernel_set(),
                                .key = settings.cluster_key,
                                .shard_cache = {settings.cache_dir, settings.shard_cache_bytes},
                                .drain_time = settings.drain_time,
                                .gpu = choose_gpu(settings.gpu, settings.nthreads)};
    Worker worker(options);
    log_info(fmt::format("{} kernels", kernel_set_name(*options.kernels)));
    // LocalWorker reads the address from this line.
    announce(fmt::format("Worker listening on {}\n{}", net::to_string(worker.address()),
                         worker_advice(worker.address(), bool(settings.cluster_key))));
    worker.run(stop);
  });
}

}  // namespace bramble
