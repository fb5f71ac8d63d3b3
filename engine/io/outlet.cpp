#include "engine/io/outlet.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <functional>
#include <string_view>
#include <thread>
#include <utility>

namespace bramble {
namespace {

constexpr size_t outlet_queue_bytes = size_t{256} << 10;
constexpr std::chrono::milliseconds reader_patience{200};

std::atomic<uint64_t> lines_dropped_by_outlets = 0;

bool write_patiently(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t count = write(descriptor, text.data(), text.size()); count > 0) {
      text.remove_prefix(static_cast<size_t>(count));
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      // Another process that shares the descriptor may have made it non-blocking.
      pollfd watch{.fd = descriptor, .events = POLLOUT};
      poll(&watch, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

// The thread may start before the program blocks the signals that it waits for, and must not take those.
bool start_without_signals(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  bool has_started = true;
  try {
    std::thread(std::move(work)).detach();
  } catch (const std::exception&) {
    has_started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return has_started;
}

}  // namespace

void Outlet::send(std::string text) {
  std::unique_lock lock(mutex_);
  if (!text.empty()) push({.text = std::move(text)}, lock);
}

void Outlet::offer(std::string line) {
  std::unique_lock lock(mutex_);
  // A gap goes on until there is much room again, or a slow reader would get a notice for every line.
  const bool is_in_gap = queued_bytes_ > outlet_queue_bytes / 2 && queue_.back().gap > 0;
  if (!is_in_gap && queued_bytes_ < outlet_queue_bytes) {
    return push({.text = std::move(line), .is_line = true}, lock);
  }
  ++lines_dropped_by_outlets;
  if (is_in_gap) {
    ++queue_.back().gap;
  } else {
    push({.gap = 1}, lock);
  }
}

bool Outlet::is_behind() {
  const std::lock_guard lock(mutex_);
  return !queue_.empty() && Clock::now() >= queue_.front().queued + reader_patience;
}

void Outlet::settle() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return;
  const Clock::time_point deadline = queue_.front().queued + reader_patience;
  lock.unlock();
  flush(deadline);
}

bool Outlet::flush(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const uint64_t last = finished_entries_ + queue_.size();
  return written_.wait_until(lock, deadline, [&] { return finished_entries_ >= last; });
}

uint64_t Outlet::dropped_lines() {
  return lines_dropped_by_outlets;
}

void Outlet::push(Entry entry, std::unique_lock<std::mutex>& lock) {
  queue_.push_back(std::move(entry));
  queued_bytes_ += queue_.back().text.size();
  pushed_.notify_one();
  if (std::exchange(has_thread_, true)) return;
  has_thread_ = start_without_signals([this] {
    std::unique_lock own_lock(mutex_);
    while (true) {
      pushed_.wait(own_lock, [this] { return !queue_.empty(); });
      write_first(own_lock);
    }
  });
  if (has_thread_) return;
  // The system is out of threads, which an error message is likely to say. This one stands in.
  has_thread_ = true;
  while (!queue_.empty()) write_first(lock);
  has_thread_ = false;
}

void Outlet::write_first(std::unique_lock<std::mutex>& lock) {
  const Entry& entry = queue_.front();
  untold_lines_ += entry.gap;
  lock.unlock();
  if (untold_lines_ > 0 && write_patiently(descriptor_, gap_notice_(untold_lines_))) untold_lines_ = 0;
  if (!write_patiently(descriptor_, entry.text) && entry.is_line) {
    ++untold_lines_;
    ++lines_dropped_by_outlets;
  }
  lock.lock();
  queued_bytes_ -= entry.text.size();
  queue_.pop_front();
  ++finished_entries_;
  written_.notify_all();
}

}  // namespace bramble
