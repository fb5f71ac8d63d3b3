#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "net/address.h"
#include "net/cluster_key.h"

namespace bramble {

struct KernelSet;
namespace gpu {
class Device;
}

constexpr std::chrono::milliseconds default_worker_wait{5000};

struct GroupOptions {
  std::vector<net::Address> workers;   // a name stands for the workers at all of its addresses
  size_t threads = 0;                  // of the root; 0: measured, up to one per core
  const KernelSet* kernels = nullptr;  // of the root; null: default_kernel_set()
  net::ClusterKey key;
  bool discover = false;  // needs a key
  // Whether it may start without some of `workers`, and looks for more while it runs.
  bool is_elastic = false;
  std::chrono::milliseconds worker_wait = default_worker_wait;  // before going on without one
  std::shared_ptr<gpu::Device> gpu;                             // of the root; may be null
};

struct AbsentWorker {
  std::string name;
  std::string problem;  // empty if it is about to join
  bool is_spare = false;
  bool is_throttled = false;  // these two are known only if it answers
  bool lacks_power = false;
};

// What is being done to bring a model up, in words for a user.
struct Progress {
  std::string message;
  bool is_stuck = false;  // the nodes that are there cannot hold the model
  std::string cause;      // of that, if the message lacks it
};

}  // namespace bramble
