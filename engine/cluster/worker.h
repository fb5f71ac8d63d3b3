// A worker: takes a share of a model from a root, computes it in step, and waits for the next root.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "engine/cluster/loading/shard_cache.h"
#include "engine/gpu/device.h"
#include "engine/kernels/kernel_set.h"
#include "net/address.h"
#include "net/cluster_key.h"

namespace bramble {

constexpr uint16_t default_worker_port = 9999;

struct WorkerOptions {
  net::Address listen{"127.0.0.1", default_worker_port};  // port 0: any free one
  size_t threads = 0;                                     // 0: measured, up to one per core
  const KernelSet* kernels = nullptr;                     // null: default_kernel_set()
  net::ClusterKey key;
  ShardCacheOptions shard_cache;
  std::chrono::milliseconds drain_time{};  // how long it stays, once stopped, for its root's running request
  std::shared_ptr<gpu::Device> gpu;        // may be null
};

class Worker {
 public:
  // Starts listening. Throws std::runtime_error, naming the address, if it cannot.
  explicit Worker(const WorkerOptions& options);
  ~Worker();

  net::Address address() const;

  // Serves one root after another until stopped. With a key, and beyond loopback, it also answers discovery.
  void run(const std::stop_token& stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bramble
