#include "engine/cluster/compute.h"

#include <spdlog/spdlog.h>

#include <random>

#include "engine/cpu/machine.h"
#include "engine/kernels/dispatch.h"

namespace bramble {
namespace {

uint64_t random_id() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

}  // namespace

Compute::Compute(size_t threads, const KernelSet* kernel_set)
    : id(random_id()),
      kernels(kernel_set != nullptr ? *kernel_set : default_kernel_set()),
      own_pool(std::make_unique<ThreadPool>(threads > 0 ? threads : default_thread_count())),
      pool(*own_pool),
      measures_threads(threads == 0) {
  if (const size_t cpus = usable_cpu_count(); threads > cpus) {
    spdlog::warn(
        "{} threads are more than the {} CPU{} that this process may use, and will be slower; leave out "
        "--nthreads",
        threads, cpus, cpus == 1 ? "" : "s");
  }
}

Compute::Compute(const Compute* host)
    : id(random_id()), kernels(host->kernels), pool(host->pool), measures_threads(host->measures_threads) {}

NodeInfo Compute::describe() const {
  return {id,           kernels.name,       pool.capacity(),
          machine_id(), available_memory(), weights.bytes() + saved_state.bytes(),
          read_health()};
}

}  // namespace bramble
