#include "engine/cpu/total_memory.h"

#include <algorithm>

#include "engine/cpu/system_files.h"

namespace bramble {

uint64_t total_memory() {
  const auto kibibytes = number_after("/proc/meminfo", "MemTotal:");
  uint64_t bytes = kibibytes ? *kibibytes * 1024 : UINT64_MAX;
  for (const std::filesystem::path& cgroup : cgroup_folders("/")) {
    for (const char* limit : {"memory.max", "memory.limit_in_bytes"}) {
      bytes = std::min(bytes, number_in(cgroup / limit).value_or(bytes));
    }
  }
  return bytes;
}

}  // namespace bramble
