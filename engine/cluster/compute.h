// What a process computes with, for as long as it runs.
#pragma once

#include <memory>

#include "engine/cluster/loading/held_weights.h"
#include "engine/cluster/node_facts.h"
#include "engine/cpu/thread_pool.h"
#include "engine/kernels/kernel_set.h"
#include "engine/store/memory_store.h"

namespace bramble {

struct Compute {
  // With 0 threads there is one per core, and each model measures how many of them to use.
  // A null `kernel_set` means the default one. `device` may be null too.
  Compute(size_t threads, const KernelSet* kernel_set, std::shared_ptr<gpu::Device> device = nullptr);
  // For a second model in the process, which takes turns on the host's threads. It has no GPU.
  explicit Compute(const Compute* host);
  ~Compute();

  // Any thread may ask.
  NodeInfo describe() const;
  NodeSpeed measure_speed(WeightType type);
  // With what the node does about it.
  std::string explain(const gpu::DeviceError& error) const;
  // Once its GPU is lost, a node goes on without it.
  bool has_gpu() const { return gpu && !gpu->is_lost(); }

  const uint64_t id;
  const KernelSet& kernels;
  const std::unique_ptr<ThreadPool> own_pool;  // null for a guest
  ThreadPool& pool;
  const bool measures_threads;
  const std::shared_ptr<gpu::Device> gpu;
  HeldWeights weights{gpu.get()};
  MemoryStore saved_state;  // on the root, where it outlasts the sessions
};

}  // namespace bramble
