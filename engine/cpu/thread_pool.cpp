#include "engine/cpu/thread_pool.h"

#include <fmt/format.h>

#include <cfenv>
#include <chrono>
#include <system_error>
#include <utility>

namespace bramble {
namespace {

// Longer than an exchange or the sampling of a token, so threads sleep only between requests.
constexpr auto spin_before_sleep = std::chrono::milliseconds(3);

// Spins for a few microseconds, then offers the core to any thread that needs it more.
template <class Condition>
bool spin_briefly(const Condition& condition) {
  for (int spin = 0; spin < 200; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) : in_use_(threads) {
  // Round to nearest and no flush-to-zero, whatever a library has set. New threads inherit it.
  std::fesetenv(FE_DFL_ENV);
  try {
    for (size_t i = 1; i < threads; ++i) helpers_.emplace_back([this, i] { help(i); });
  } catch (const std::system_error& error) {
    release_helpers();
    throw std::runtime_error(
        fmt::format("cannot start {} threads ({}); lower --nthreads", threads, error.code().message()));
  }
}

ThreadPool::~ThreadPool() {
  release_helpers();
}

void ThreadPool::release_helpers() {
  stopping_ = true;
  use(capacity());
  wake_sleepers();
}

void ThreadPool::use(size_t threads) {
  if (in_use_.exchange(threads) < threads) in_use_.notify_all();
}

void ThreadPool::run_erased(size_t count, const void* task, Invoke invoke) {
  if (count <= 1 || size() == 1) {
    for (size_t index = 0; index < count; ++index) {
      invoke(task, index);
      pulse_.beat();
    }
    return;
  }
  task_ = task;
  invoke_ = invoke;
  count_ = static_cast<int64_t>(count);
  unfinished_.store(count_, std::memory_order_relaxed);
  unclaimed_ = count_;
  if (sleepers_ > 0) wake_sleepers();
  take_tasks();
  while (!spin_briefly([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::take_tasks() {
  int64_t finished = 0;
  for (int64_t left = 0; (left = unclaimed_.fetch_sub(1, std::memory_order_acquire)) > 0; ++finished) {
    try {
      invoke_(task_, static_cast<size_t>(count_ - left));
      pulse_.beat();
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::help(size_t thread) {
  const auto wanted = [&] { return unclaimed_ > 0 || stopping_ || thread >= in_use_; };
  while (!stopping_) {
    for (size_t threads = 0; thread >= (threads = in_use_);) in_use_.wait(threads);
    take_tasks();
    const auto sleep_at = std::chrono::steady_clock::now() + spin_before_sleep;
    while (!spin_briefly(wanted)) {
      if (std::chrono::steady_clock::now() < sleep_at) continue;
      const uint32_t seen = wake_count_;
      ++sleepers_;
      if (!wanted()) wake_count_.wait(seen);
      --sleepers_;
      break;
    }
  }
}

void ThreadPool::wake_sleepers() {
  ++wake_count_;
  wake_count_.notify_all();
}

}  // namespace bramble
