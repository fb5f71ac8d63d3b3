#include "engine/cpu/health.h"

#include <algorithm>
#include <cstdlib>

#include "engine/cpu/system_files.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr double throttling_celsius = 80;  // where every Raspberry Pi begins to slow down

std::string power_saving_governor(const fs::path& root) {
  const fs::path policy = root / "sys/devices/system/cpu/cpu0/cpufreq";
  // With these drivers the CPU sets its own clock, and "powersave" is the normal, fast setting.
  const std::string driver = word_in(policy / "scaling_driver");
  if (driver == "intel_pstate" || driver == "amd-pstate-epp") return "";
  const std::string governor = word_in(policy / "scaling_governor");
  return governor == "powersave" || governor == "conservative" || governor == "ondemand" ? governor : "";
}

// The bits of `vcgencmd get_throttled`.
unsigned long firmware_flags(const fs::path& root) {
  for (const char* device : {"soc/soc:firmware", "soc@107c000000/soc@107c000000:firmware", "firmware"}) {
    const std::string flags = word_in(root / "sys/devices/platform" / device / "get_throttled");
    if (!flags.empty()) return std::strtoul(flags.c_str(), nullptr, 16);
  }
  return 0;
}

}  // namespace

MachineHealth read_health(const fs::path& root) {
  const uint64_t swap = number_after(root / "proc/meminfo", "SwapTotal:").value_or(0);
  const uint64_t free_swap = number_after(root / "proc/meminfo", "SwapFree:").value_or(0);
  const unsigned long flags = firmware_flags(root);
  return {.swapped_bytes = (swap - std::min(swap, free_swap)) * 1024,
          .power_saving_governor = power_saving_governor(root),
          .under_voltage = (flags & 0x10001) != 0,
          .throttled = (flags & 0xE000E) != 0 || read_temperature(root) >= throttling_celsius};
}

double read_temperature(const fs::path& root) {
  return static_cast<double>(number_in(root / "sys/class/thermal/thermal_zone0/temp").value_or(0)) / 1000;
}

}  // namespace bramble
