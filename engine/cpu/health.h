// Conditions that make a machine slower than it could be.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace bramble {

struct MachineHealth {
  uint64_t swapped_bytes = 0;
  std::string power_saving_governor;  // empty unless one is in use
  bool under_voltage = false;         // these two as a Raspberry Pi's firmware reports them, since boot
  bool throttled = false;
};

// `root` stands for "/", so that tests can describe other machines.
MachineHealth read_health(const std::filesystem::path& root = "/");

// Of the CPU, in degrees Celsius; 0 if unknown.
double read_temperature(const std::filesystem::path& root = "/");

}  // namespace bramble
