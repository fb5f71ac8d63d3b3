// Shows long work: as a bar on a terminal, else as an occasional line in the log.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace bramble {

// Such as "[#####               ]".
std::string progress_bar(double fraction);

// How often progress is worth showing.
std::chrono::milliseconds progress_interval();

class ProgressMeter {
 public:
  // `total` is in any unit of which each takes about the same time.
  ProgressMeter(std::string label, uint64_t total);
  ProgressMeter(const ProgressMeter&) = delete;
  ~ProgressMeter();

  void update(uint64_t done);
  void advance(uint64_t count) { update(done_ + count); }

 private:
  using Clock = std::chrono::steady_clock;

  void show() const;

  std::string label_;
  uint64_t total_;
  uint64_t done_ = 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point shown_ = started_;
};

}  // namespace bramble
