#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/model/calibration.h"

namespace bramble {

// Of one rank, over some steps.
struct StepTotals {
  double compute_seconds = 0;
  double wait_seconds = 0;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t exchanges = 0;
  uint64_t decode_steps = 0;
  uint64_t prefill_tokens = 0;

  double seconds() const { return compute_seconds + wait_seconds; }
  StepTotals operator+(const StepTotals& other) const {
    return {compute_seconds + other.compute_seconds,
            wait_seconds + other.wait_seconds,
            bytes_sent + other.bytes_sent,
            bytes_received + other.bytes_received,
            exchanges + other.exchanges,
            decode_steps + other.decode_steps,
            prefill_tokens + other.prefill_tokens};
  }
  StepTotals operator-(const StepTotals& other) const {
    return {compute_seconds - other.compute_seconds,
            wait_seconds - other.wait_seconds,
            bytes_sent - other.bytes_sent,
            bytes_received - other.bytes_received,
            exchanges - other.exchanges,
            decode_steps - other.decode_steps,
            prefill_tokens - other.prefill_tokens};
  }
};

// What a rank says of itself once it is loaded. It travels as it lies in memory.
struct RankReport {
  ThreadCounts threads;
  uint64_t weight_bytes = 0;
  uint64_t gpu_weight_bytes = 0;       // of those
  uint64_t bytes_per_token = 0;        // of weights read; fewer than it holds in a mixture of experts
  uint64_t kv_bytes_per_position = 0;  // read for each earlier position
  uint64_t peak_memory = 0;            // resident bytes of its process
  uint64_t resident_memory = 0;
  double temperature = 0;  // degrees Celsius; 0 if unknown
  uint32_t is_throttled = 0;
  uint32_t lacks_power = 0;
  StepTotals totals;          // of this session
  double read_bandwidth = 0;  // bytes per second; 0 unless asked for, and with a GPU
};

}  // namespace bramble
