// Where a rank's time goes. Always on: a lap costs one read of the clock.
#pragma once

#include <array>
#include <chrono>
#include <string_view>

#include "net/rank_clock.h"

namespace bramble {

enum class Activity { embedding, qkv, attention, attention_output, gate_up, down, logits, exchange, gpu };

constexpr std::array<std::string_view, 9> activity_names{
    "embedding", "qkv", "attention", "attention_output", "gate_up", "down", "logits", "exchange", "gpu"};

using ActivitySeconds = std::array<double, activity_names.size()>;

class Profile {
 public:
  explicit Profile(const net::RankClock& clock) : clock_(clock) {}

  void start() { last_ = clock_.now(); }

  // Books the time since the last lap.
  void lap(Activity activity) {
    const auto previous = last_;
    start();
    seconds_[static_cast<size_t>(activity)] += std::chrono::duration<double>(last_ - previous).count();
  }

  const ActivitySeconds& seconds() const { return seconds_; }

 private:
  const net::RankClock& clock_;
  net::Clock::time_point last_;
  ActivitySeconds seconds_{};
};

}  // namespace bramble
