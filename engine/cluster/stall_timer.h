#pragma once

#include <algorithm>
#include <utility>

#include "net/link.h"
#include "net/pulse.h"

namespace bramble {

// Measures how long a rank has shown no sign of life. Another thread looks a few times a second.
class StallTimer {
 public:
  explicit StallTimer(net::Pulse& pulse) : pulse_(pulse) {}

  net::Clock::duration look(net::Clock::time_point now = net::Clock::now()) {
    // A long gap means that the whole process was suspended, which is no fault of the rank's.
    silence_ += std::min<net::Clock::duration>(now - std::exchange(last_look_, now), std::chrono::seconds(1));
    if (const uint64_t signs = pulse_.signs_of_life(); std::exchange(signs_, signs) != signs) silence_ = {};
    return silence_;
  }

 private:
  net::Pulse& pulse_;
  uint64_t signs_ = 0;
  net::Clock::time_point last_look_ = net::Clock::now();
  net::Clock::duration silence_{};
};

}  // namespace bramble
