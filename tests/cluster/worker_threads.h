#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "engine/cluster/worker.h"

namespace bramble {

// Real workers on loopback ports, as threads of this process.
class WorkerThreads {
 public:
  WorkerThreads(size_t count, size_t threads_each) {
    for (size_t i = 0; i < count; ++i) {
      auto worker = std::make_unique<Worker>(WorkerOptions{{"127.0.0.1", 0}, threads_each});
      addresses.push_back(worker->address());
      threads_.emplace_back([worker = std::move(worker)](const std::stop_token& stop) { worker->run(stop); });
    }
  }
  ~WorkerThreads() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  void stop(size_t index) { threads_[index] = {}; }

  std::vector<net::Address> addresses;

 private:
  std::vector<std::jthread> threads_;
};

}  // namespace bramble
