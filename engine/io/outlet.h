// Writes to a descriptor whose reader may stop, as a full pipe or a terminal after Ctrl-S does.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

namespace bramble {

// Texts are written in order by a thread of its own, so that only that thread can be stuck. spdlog's
// asynchronous logger would do for log lines alone, but its end waits for the reader without a deadline.
// Thread-safe. It is never destroyed, since its thread may never return.
class Outlet {
 public:
  using Clock = std::chrono::steady_clock;
  // The text that stands in the place of so many dropped lines.
  using GapNotice = std::string (*)(uint64_t lines);

  Outlet(int descriptor, GapNotice gap_notice) : descriptor_(descriptor), gap_notice_(gap_notice) {}
  ~Outlet() = delete;

  // These two only queue. Text that is sent is always kept, so there must be little of it. A line that is
  // offered is dropped if the queue is full.
  void send(std::string text);
  void offer(std::string line);

  // Whether the reader has kept some text waiting for more than a moment.
  bool is_behind();
  // Waits for what is queued, unless or until the reader is behind. So a crash loses no line.
  void settle();
  // Waits for what is queued. False if the deadline came first.
  bool flush(Clock::time_point deadline = Clock::time_point::max());

  // By all outlets, with those that a write refused.
  static uint64_t dropped_lines();

 private:
  struct Entry {
    std::string text;
    bool is_line = false;
    uint64_t gap = 0;  // the lines dropped here; such an entry has no text
    Clock::time_point queued = Clock::now();
  };

  void push(Entry entry, std::unique_lock<std::mutex>& lock);
  void write_first(std::unique_lock<std::mutex>& lock);

  const int descriptor_;
  const GapNotice gap_notice_;
  std::mutex mutex_;
  std::condition_variable pushed_;
  std::condition_variable written_;
  std::deque<Entry> queue_;  // the first stays while it is being written
  size_t queued_bytes_ = 0;
  uint64_t finished_entries_ = 0;
  uint64_t untold_lines_ = 0;  // dropped, and in no notice so far
  bool has_thread_ = false;
};

}  // namespace bramble
