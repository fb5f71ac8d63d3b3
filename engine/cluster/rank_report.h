#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/model/calibration.h"

namespace bramble {

// What a rank says of itself once it is loaded. It travels as it lies in memory.
struct RankReport {
  ThreadCounts threads;
  uint64_t weight_bytes = 0;
  uint64_t bytes_per_token = 0;        // of weights read; fewer than it holds in a mixture of experts
  uint64_t kv_bytes_per_position = 0;  // read for each earlier position
  uint64_t peak_memory = 0;            // resident bytes of its process
  double read_bandwidth = 0;           // bytes per second; 0 unless asked for
};

}  // namespace bramble
