#include "engine/cluster/compute.h"

#include <spdlog/spdlog.h>

#include <random>

#include "engine/cpu/machine.h"
#include "engine/gpu/speed.h"
#include "engine/kernels/dispatch.h"

namespace bramble {
namespace {

uint64_t random_id() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

}  // namespace

Compute::Compute(size_t threads, const KernelSet* kernel_set, std::shared_ptr<gpu::Device> device)
    : id(random_id()),
      kernels(kernel_set != nullptr ? *kernel_set : default_kernel_set()),
      own_pool(std::make_unique<ThreadPool>(threads > 0 ? threads : default_thread_count())),
      pool(*own_pool),
      measures_threads(threads == 0),
      gpu(std::move(device)) {
  if (gpu) gpu->report_to(&pool.pulse());
  if (const size_t cpus = usable_cpu_count(); threads > cpus) {
    spdlog::warn(
        "{} threads are more than the {} CPU{} that this process may use, and will be slower; leave out "
        "--nthreads",
        threads, cpus, cpus == 1 ? "" : "s");
  }
}

Compute::Compute(const Compute* host)
    : id(random_id()), kernels(host->kernels), pool(host->pool), measures_threads(host->measures_threads) {}

Compute::~Compute() {
  if (gpu) gpu->report_to(nullptr);
}

NodeInfo Compute::describe() const {
  NodeInfo info{id,           kernels.name,       pool.capacity(),
                machine_id(), available_memory(), weights.bytes() + saved_state.bytes(),
                read_health()};
  if (has_gpu()) {
    const gpu::DeviceFacts& facts = gpu->facts();
    info.gpu = {facts.name, facts.index, gpu->usable_memory(), facts.kind != gpu::DeviceKind::discrete};
    if (info.gpu.shares_host_memory) info.held_memory += weights.gpu_bytes();
  }
  return info;
}

std::string Compute::explain(const gpu::DeviceError& error) const {
  if (!has_gpu()) return fmt::format("{}; this node uses only its CPU until it is restarted", error.what());
  return fmt::format("{}; this node will use at most {} MB of it", error.what(),
                     gpu->usable_memory() / 1'000'000);
}

NodeSpeed Compute::measure_speed(WeightType type) {
  NodeSpeed speed = measure_node_speed(type, kernels, pool, measures_threads);
  if (!has_gpu()) return speed;
  const gpu::Speed of_gpu = gpu::measure_speed(*gpu, type);
  speed.gpu_decode = of_gpu.decode;
  speed.gpu_prefill = of_gpu.prefill;
  speed.gpu_attention = of_gpu.attention;
  return speed;
}

}  // namespace bramble
