// How much memory this machine has, whatever is using it now.
#pragma once

#include <cstdint>

namespace bramble {

// In bytes, and no more than the cgroup's limit.
uint64_t total_memory();

}  // namespace bramble
