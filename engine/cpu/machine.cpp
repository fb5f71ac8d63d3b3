#include "engine/cpu/machine.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <set>

#include "engine/cpu/system_files.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

std::optional<size_t> cpu_quota(const fs::path& cgroup) {
  const auto limit = words_of(cgroup / "cpu.max");
  const auto quota = limit.empty() ? number_in(cgroup / "cpu.cfs_quota_us") : number_at(limit, 0);
  const auto period = limit.empty() ? number_in(cgroup / "cpu.cfs_period_us") : number_at(limit, 1);
  if (!quota || !period || *period == 0) return std::nullopt;
  // Rounded down: one throttled thread stalls all the others.
  return *quota / *period;
}

size_t within_quota(size_t cpus, const fs::path& root) {
  for (const fs::path& cgroup : cgroup_folders(root)) cpus = std::min(cpus, cpu_quota(cgroup).value_or(cpus));
  return std::max<size_t>(cpus, 1);
}

std::optional<uint64_t> memory_headroom(const fs::path& cgroup) {
  auto limit = number_in(cgroup / "memory.max");
  if (!limit) limit = number_in(cgroup / "memory.limit_in_bytes");
  if (!limit) return std::nullopt;
  // The page cache counts as usage but is given up on demand, so only anonymous memory is subtracted.
  auto used = number_after(cgroup / "memory.stat", "anon");
  if (!used) used = number_after(cgroup / "memory.stat", "total_rss");
  return *limit - std::min(*limit, used.value_or(0));
}

}  // namespace

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

size_t default_thread_count(const std::vector<int>& cpus, const fs::path& root) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const auto siblings =
        words_of(root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings.front());
  }
  return within_quota(cores.size(), root);
}

size_t usable_cpu_count() {
  return within_quota(allowed_cpus().size(), "/");
}

void keep_to_one_cpu() {
  cpu_set_t mask{};
  CPU_SET(sched_getcpu(), &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

size_t largest_cache_bytes(const fs::path& root) {
  uint64_t kibibytes = 0;
  for (int index = 0; index < 8; ++index) {
    const fs::path size = root / fmt::format("sys/devices/system/cpu/cpu0/cache/index{}/size", index);
    kibibytes = std::max(kibibytes, number_in(size).value_or(0));
  }
  return (kibibytes > 0 ? kibibytes : 1024) * 1024;
}

uint64_t peak_memory() {
  return number_after("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

uint64_t resident_memory() {
  return number_after("/proc/self/status", "VmRSS:").value_or(0) * 1024;
}

uint64_t total_memory() {
  const auto kibibytes = number_after("/proc/meminfo", "MemTotal:");
  uint64_t bytes = kibibytes ? *kibibytes * 1024 : UINT64_MAX;
  for (const fs::path& cgroup : cgroup_folders("/")) {
    for (const char* limit : {"memory.max", "memory.limit_in_bytes"}) {
      bytes = std::min(bytes, number_in(cgroup / limit).value_or(bytes));
    }
  }
  return bytes;
}

uint64_t available_memory(const fs::path& root) {
  const auto kibibytes = number_after(root / "proc/meminfo", "MemAvailable:");
  uint64_t bytes = kibibytes ? *kibibytes * 1024 : std::numeric_limits<uint64_t>::max();
  for (const fs::path& cgroup : cgroup_folders(root)) {
    bytes = std::min(bytes, memory_headroom(cgroup).value_or(bytes));
  }
  return bytes;
}

std::string machine_id() {
  // Containers share their host's boot id and, unless they have a limit of their own, its memory.
  const auto has_limit = [](const fs::path& cgroup) {
    // Version 1 writes "no limit" as a huge number.
    return memory_headroom(cgroup).value_or(std::numeric_limits<uint64_t>::max()) < uint64_t{1} << 60;
  };
  char host[256] = {};
  if (std::ranges::any_of(cgroup_folders("/"), has_limit)) gethostname(host, sizeof host - 1);
  return fmt::format("{}/{}", host, word_in("/proc/sys/kernel/random/boot_id"));
}

}  // namespace bramble
