#include "engine/cpu/health.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/cpu/sleep.h"
#include "engine/cpu/system_files.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr double throttling_celsius = 80;  // where every Raspberry Pi begins to slow down
// The kernel renews the voltage alarm every two seconds.
constexpr std::chrono::seconds health_sample_interval{1};
// The driver may have to ask the chip.
constexpr std::chrono::minutes link_check_interval{1};

std::string power_saving_governor(const fs::path& root) {
  const fs::path policy = root / "sys/devices/system/cpu/cpu0/cpufreq";
  // With these drivers the CPU sets its own clock, and "powersave" is the normal, fast setting.
  const std::string driver = word_in(policy / "scaling_driver");
  if (driver == "intel_pstate" || driver == "amd-pstate-epp") return "";
  const std::string governor = word_in(policy / "scaling_governor");
  return governor == "powersave" || governor == "conservative" || governor == "ondemand" ? governor : "";
}

// Only a Raspberry Pi has one. Its number depends on the order in which the drivers load.
std::optional<fs::path> pi_voltage_sensor(const fs::path& root) {
  std::error_code error;
  for (fs::directory_iterator device(root / "sys/class/hwmon", error), end; !error && device != end;
       device.increment(error)) {
    if (word_in(device->path() / "name") == "rpi_volt") return device->path();
  }
  return std::nullopt;
}

class HealthWatcher {
 public:
  MachineHealth latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

 private:
  void watch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      sleep_unless_stopped(health_sample_interval, stop);
      try {
        MachineHealth health = sampler_.sample();
        const std::lock_guard lock(mutex_);
        latest_ = std::move(health);
      } catch (const std::bad_alloc&) {
        continue;  // the last sample stands
      }
    }
  }

  HealthSampler sampler_;
  std::mutex mutex_;
  MachineHealth latest_ = sampler_.sample();
  std::jthread thread_{[this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace

MachineHealth read_health() {
  static HealthWatcher watcher;
  return watcher.latest();
}

bool uses_energy_efficient_ethernet(const std::string& interface) {
  ethtool_eee settings{.cmd = ETHTOOL_GEEE};
  ifreq request{};
  interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_data = reinterpret_cast<char*>(&settings);
  const int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool is_active = ioctl(descriptor, SIOCETHTOOL, &request) == 0 && settings.eee_active != 0;
  close(descriptor);
  return is_active;
}

std::string HealthSampler::find_energy_saving_link() const {
  std::error_code error;
  for (fs::directory_iterator link(root_ / "sys/class/net", error), end; !error && link != end;
       link.increment(error)) {
    if (word_in(link->path() / "operstate") == "up" && saves_energy_(link->path().filename())) {
      return link->path().filename();
    }
  }
  return "";
}

MachineHealth HealthSampler::sample(Clock::time_point now) {
  if (now >= next_link_check_) {
    energy_saving_link_ = find_energy_saving_link();
    next_link_check_ = now + link_check_interval;
  }
  if (const std::optional<fs::path> sensor = pi_voltage_sensor(root_)) {
    if (number_in(*sensor / "in0_lcrit_alarm") == 1U) under_voltage_until_ = now + alarm_latch_time;
    // The firmware lowers the clock without telling the kernel, whose cpufreq files still show full speed.
    if (read_temperature(root_) >= throttling_celsius) throttled_until_ = now + alarm_latch_time;
  }
  const uint64_t swap = number_after(root_ / "proc/meminfo", "SwapTotal:").value_or(0);
  const uint64_t free_swap = number_after(root_ / "proc/meminfo", "SwapFree:").value_or(0);
  return {.swapped_bytes = (swap - std::min(swap, free_swap)) * 1024,
          .power_saving_governor = power_saving_governor(root_),
          .under_voltage = now < under_voltage_until_,
          .throttled = now < throttled_until_,
          .energy_saving_link = energy_saving_link_};
}

double read_temperature(const fs::path& root) {
  return static_cast<double>(number_in(root / "sys/class/thermal/thermal_zone0/temp").value_or(0)) / 1000;
}

}  // namespace bramble
