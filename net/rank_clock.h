// The time as one rank sees it.
#pragma once

#include <ctime>

#include "net/link.h"

namespace bramble::net {

// Usually the machine's clock. An own clock counts only the CPU time of the calling thread, and the waits
// that it is told of. So ranks that take turns on a few cores can each be timed as if it had a core to
// itself.
class RankClock {
 public:
  explicit RankClock(bool is_own = false) : is_own_(is_own) {}

  bool is_own() const { return is_own_; }

  Clock::time_point now() const {
    if (!is_own_) return Clock::now();
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return start_ + std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  // Only for an own clock.
  void set(Clock::time_point time) { start_ += time - now(); }

 private:
  bool is_own_;
  Clock::time_point start_;
};

}  // namespace bramble::net
