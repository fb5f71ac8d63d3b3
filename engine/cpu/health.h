// Conditions that make a machine slower than it could be.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

namespace bramble {

constexpr std::chrono::minutes alarm_latch_time{10};

struct MachineHealth {
  uint64_t swapped_bytes = 0;
  std::string power_saving_governor;  // empty unless one is in use
  bool under_voltage = false;         // these two on a Raspberry Pi, at any moment within alarm_latch_time
  bool throttled = false;
};

// This machine's latest sample, for any thread. The first call starts a thread that samples once a second;
// later ones read no file.
MachineHealth read_health();

// A Pi's kernel shows an alarm only while it lasts, which is during work. This remembers it.
class HealthSampler {
 public:
  using Clock = std::chrono::steady_clock;

  // `root` stands for "/", so that tests can describe other machines.
  explicit HealthSampler(std::filesystem::path root = "/") : root_(std::move(root)) {}

  MachineHealth sample(Clock::time_point now = Clock::now());

 private:
  std::filesystem::path root_;
  Clock::time_point under_voltage_until_ = Clock::time_point::min();
  Clock::time_point throttled_until_ = Clock::time_point::min();
};

// Of the CPU, in degrees Celsius; 0 if unknown.
double read_temperature(const std::filesystem::path& root = "/");

}  // namespace bramble
