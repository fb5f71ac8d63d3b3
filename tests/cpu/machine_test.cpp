#include "engine/cpu/machine.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "engine/cpu/health.h"

using namespace bramble;

namespace {

// A machine with 8 CPUs on 4 cores and 4 GB available, described as files.
struct FakeMachine {
  FakeMachine() {
    for (int cpu = 0; cpu < 8; ++cpu) {
      write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
            fmt::format("{},{}", cpu % 4, cpu % 4 + 4));
    }
    write("proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable:   4000000 kB");
    write("proc/self/cgroup", "4:cpu,cpuacct:/old\n3:memory:/old\n0::/outer/inner");
    write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
    write("sys/fs/cgroup/outer/inner/memory.max", "max");
    write("sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "-1");
    write("sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_period_us", "100000");
  }
  ~FakeMachine() {
    std::error_code ignored;
    std::filesystem::remove_all(root, ignored);
  }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }

  std::filesystem::path root =
      std::filesystem::temp_directory_path() / fmt::format("bramble-machine-{}", getpid());
  std::vector<int> all_cpus{0, 1, 2, 3, 4, 5, 6, 7};
};

}  // namespace

TEST_CASE_FIXTURE(FakeMachine, "threads default to the physical cores within the affinity mask") {
  CHECK(default_thread_count(all_cpus, root) == 4);
  CHECK(default_thread_count({0, 4, 5}, root) == 2);
}

TEST_CASE_FIXTURE(FakeMachine, "a CPU quota on any enclosing cgroup limits the threads") {
  write("sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "300000");
  CHECK(default_thread_count(all_cpus, root) == 3);
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000");
  CHECK(default_thread_count(all_cpus, root) == 2);
  write("sys/fs/cgroup/cpu.max", "50000 100000");
  CHECK(default_thread_count(all_cpus, root) == 1);
}

TEST_CASE_FIXTURE(FakeMachine, "available memory respects a cgroup's limit, less what cannot be reclaimed") {
  CHECK(available_memory(root) == 4'096'000'000);
  write("sys/fs/cgroup/outer/memory.max", "1000000000");
  write("sys/fs/cgroup/outer/memory.stat", "anon 300000000\nfile 650000000");
  CHECK(available_memory(root) == 700'000'000);
}

TEST_CASE_FIXTURE(FakeMachine, "the largest cache is found") {
  CHECK(largest_cache_bytes(root) == 1 << 20);
  write("sys/devices/system/cpu/cpu0/cache/index2/size", "512K");
  write("sys/devices/system/cpu/cpu0/cache/index3/size", "2048K");
  CHECK(largest_cache_bytes(root) == 2 << 20);
}

TEST_CASE_FIXTURE(FakeMachine, "swap and a slow governor are noticed") {
  HealthSampler sampler(root);
  MachineHealth health = sampler.sample();
  CHECK((health.swapped_bytes == 0 && health.power_saving_governor.empty()));

  write("proc/meminfo", "SwapTotal: 3000 kB\nSwapFree: 1000 kB");
  write("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave");
  health = sampler.sample();
  CHECK(health.swapped_bytes == 2000 * 1024);
  CHECK(health.power_saving_governor == "powersave");

  write("sys/devices/system/cpu/cpu0/cpufreq/scaling_driver", "intel_pstate");
  CHECK(sampler.sample().power_saving_governor.empty());
}

TEST_CASE_FIXTURE(FakeMachine, "Energy-Efficient Ethernet is noticed on a link that is up") {
  const auto all_but_wifi = [](const std::string& interface) { return interface != "wlan0"; };
  write("sys/class/net/wlan0/operstate", "up");
  write("sys/class/net/eth0/operstate", "down");
  CHECK(HealthSampler(root, all_but_wifi).sample().energy_saving_link.empty());
  write("sys/class/net/eth0/operstate", "up");
  CHECK(HealthSampler(root, all_but_wifi).sample().energy_saving_link == "eth0");
  CHECK_FALSE(uses_energy_efficient_ethernet("lo"));
}

TEST_CASE_FIXTURE(FakeMachine, "a Pi's low voltage and heat are each remembered for ten minutes") {
  HealthSampler sampler(root);
  const auto alarms_at = [&](int minute) {
    const MachineHealth health =
        sampler.sample(HealthSampler::Clock::time_point(std::chrono::minutes(minute)));
    return std::string(health.under_voltage ? "voltage" : "") + (health.throttled ? "heat" : "");
  };
  write("sys/class/hwmon/hwmon0/name", "nct6775");
  write("sys/class/hwmon/hwmon0/in0_lcrit_alarm", "1");
  write("sys/class/thermal/thermal_zone0/temp", "82500");
  CHECK(read_temperature(root) == 82.5);
  CHECK(alarms_at(0) == "");  // a PC runs at full speed when it is this warm

  write("sys/class/hwmon/hwmon2/name", "rpi_volt");
  write("sys/class/hwmon/hwmon2/in0_lcrit_alarm", "0");
  CHECK(alarms_at(1) == "heat");
  write("sys/class/thermal/thermal_zone0/temp", "79000");
  write("sys/class/hwmon/hwmon2/in0_lcrit_alarm", "1");
  CHECK(alarms_at(5) == "voltageheat");
  write("sys/class/hwmon/hwmon2/in0_lcrit_alarm", "0");
  CHECK(alarms_at(10) == "voltageheat");
  CHECK(alarms_at(11) == "voltage");
  CHECK(alarms_at(15) == "");
}
