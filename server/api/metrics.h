// What the server has done since it started, and its text for Prometheus.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "engine/generate/event.h"

namespace bramble {

struct ClusterStatus;
struct QueueLoad;

struct Histogram {
  // Seconds, from a health check to a long prompt on a Pi.
  static constexpr auto bounds =
      std::to_array<double>({0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800});

  void observe(double seconds);

  std::array<uint64_t, bounds.size()> at_most{};
  uint64_t count = 0;
  double sum = 0;
};

// Thread-safe.
class Metrics {
 public:
  // `route` must be one of a few names, never a client's text.
  void record_request(std::string_view route, int status, double seconds);
  void record_first_token(double seconds);
  void record_token() { ++generated_tokens_; }
  void record_embedded(uint64_t tokens) { embedded_tokens_ += tokens; }
  void record_reply(const Finish& finish);

  uint64_t generated_tokens() const { return generated_tokens_; }
  std::string text() const;

 private:
  std::atomic<uint64_t> generated_tokens_ = 0;
  std::atomic<uint64_t> embedded_tokens_ = 0;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, uint64_t> requests_;  // by route and status
  std::map<std::string, Histogram> durations_;                // by route
  Histogram first_token_;
  uint64_t prompt_tokens_ = 0;
  uint64_t cached_tokens_ = 0;
  uint64_t decode_tokens_ = 0;
  uint64_t drafted_tokens_ = 0;
  uint64_t accepted_tokens_ = 0;
  double prefill_seconds_ = 0;
  double decode_seconds_ = 0;
};

// The state of the moment, in the same format.
std::string engine_metrics(bool takes_requests, const QueueLoad& load, const ClusterStatus& cluster);

}  // namespace bramble
