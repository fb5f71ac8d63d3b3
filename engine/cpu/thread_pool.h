// Persistent threads for the few hundred short parallel loops of each step.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "net/pulse.h"

namespace bramble {

class ThreadPool {
 public:
  // `threads` counts the caller of run.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t capacity() const { return helpers_.size() + 1; }
  size_t size() const { return in_use_; }
  // Sets size(), from 1 to capacity(). The other threads sleep.
  void use(size_t threads);

  // It beats with every task and item.
  net::Pulse& pulse() { return pulse_; }

  // Calls task(0) to task(count - 1), each once, and rethrows an exception from any of them.
  // It waits for tasks, not for threads, so a thread that the system has set aside holds nobody up.
  template <class Task>
  void run(size_t count, const Task& task) {
    run_erased(count, &task,
               [](const void* erased, size_t index) { (*static_cast<const Task*>(erased))(index); });
  }

  // The same for many small items. A thread takes consecutive ones, which suits streaming from memory:
  // each round of tasks covers half of what is left, so that the threads also finish together.
  template <class Item>
  void for_each(size_t count, const Item& item) {
    const size_t threads = size();
    const size_t rounds = threads == 1 ? 1 : std::max<size_t>(1, std::bit_width(count / threads));
    run(std::min(count, rounds * threads), [&](size_t task) {
      const size_t round = task / threads;
      const size_t left = count >> round;
      const size_t items = round + 1 == rounds ? left : left - left / 2;
      const size_t parts = std::min(threads, count);
      const size_t end = count - left + items * (task % threads + 1) / parts;
      for (size_t i = count - left + items * (task % threads) / parts; i < end; ++i) {
        item(i);
        pulse_.beat();
      }
    });
  }

 private:
  using Invoke = void (*)(const void*, size_t);

  void run_erased(size_t count, const void* task, Invoke invoke);
  void take_tasks();
  void help(size_t thread);
  void wake_sleepers();
  void release_helpers();

  // Written before `unclaimed_` turns positive and read only after a claim, so never during a change.
  const void* task_ = nullptr;
  Invoke invoke_ = nullptr;
  int64_t count_ = 0;

  alignas(64) std::atomic<int64_t> unclaimed_{0};
  alignas(64) std::atomic<int64_t> unfinished_{0};
  alignas(64) std::atomic<uint32_t> sleepers_{0};
  std::atomic<uint32_t> wake_count_{0};
  std::atomic<size_t> in_use_;
  std::atomic<bool> stopping_{false};
  alignas(64) net::Pulse pulse_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::vector<std::jthread> helpers_;
};

}  // namespace bramble
