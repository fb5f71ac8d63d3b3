// Conditions that make a machine slower than it could be.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>

namespace bramble {

constexpr std::chrono::minutes alarm_latch_time{10};

struct MachineHealth {
  uint64_t swapped_bytes = 0;
  std::string power_saving_governor;  // empty unless one is in use
  bool under_voltage = false;         // these two on a Raspberry Pi, at any moment within alarm_latch_time
  bool throttled = false;
  std::string energy_saving_link;  // an interface on which Energy-Efficient Ethernet is active, if any
};

// This machine's latest sample, for any thread. The first call starts a thread that samples once a second;
// later ones read no file.
MachineHealth read_health();

// Asks the interface's driver.
bool uses_energy_efficient_ethernet(const std::string& interface);

// A Pi's kernel shows an alarm only while it lasts, which is during work. This remembers it.
class HealthSampler {
 public:
  using Clock = std::chrono::steady_clock;

  using AskLink = std::function<bool(const std::string& interface)>;

  // `root` stands for "/". Both let tests describe other machines.
  explicit HealthSampler(std::filesystem::path root = "/",
                         AskLink saves_energy = uses_energy_efficient_ethernet)
      : root_(std::move(root)), saves_energy_(std::move(saves_energy)) {}

  MachineHealth sample(Clock::time_point now = Clock::now());

 private:
  std::string find_energy_saving_link() const;

  std::filesystem::path root_;
  AskLink saves_energy_;
  std::string energy_saving_link_;
  Clock::time_point next_link_check_ = Clock::time_point::min();
  Clock::time_point under_voltage_until_ = Clock::time_point::min();
  Clock::time_point throttled_until_ = Clock::time_point::min();
};

// Of the CPU, in degrees Celsius; 0 if unknown.
double read_temperature(const std::filesystem::path& root = "/");

}  // namespace bramble
