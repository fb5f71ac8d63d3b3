// Shows downloads: as a bar on a terminal, else as an occasional line in the log.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace bramble {

class DownloadMeter {
 public:
  DownloadMeter() = default;
  DownloadMeter(const DownloadMeter&) = delete;
  ~DownloadMeter();

  void update(const std::string& file, uint64_t done, uint64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  std::string file_;
  uint64_t resumed_at_ = 0;
  Clock::time_point started_;
  Clock::time_point shown_;
  bool finished_ = false;
};

}  // namespace bramble
