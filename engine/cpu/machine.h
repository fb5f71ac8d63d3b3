// What this process may use of the machine it runs on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace bramble {

// The CPUs in this process's affinity mask.
std::vector<int> allowed_cpus();

// One thread per physical core among `cpus`, and no more than the cgroup's CPU quota.
// `root` stands for "/", so that tests can describe other machines.
size_t default_thread_count(const std::vector<int>& cpus = allowed_cpus(),
                            const std::filesystem::path& root = "/");

// The allowed CPUs, or the cgroup's quota if that is less.
size_t usable_cpu_count();

// Binds this thread, and the threads and processes that it starts, to the CPU that it is on.
void keep_to_one_cpu();

// Of the first CPU; 1 MiB, as on a Raspberry Pi 4, if the system does not say.
size_t largest_cache_bytes(const std::filesystem::path& root = "/");

// Of this process, in bytes: now, and at most so far.
uint64_t resident_memory();
uint64_t peak_memory();

// Bytes that the machine has, whatever is using them now, and no more than the cgroup's limit.
uint64_t total_memory();

// Bytes that can be allocated without swapping or passing the cgroup's limit.
uint64_t available_memory(const std::filesystem::path& root = "/");

// Equal for processes that draw on the same physical memory.
std::string machine_id();

}  // namespace bramble
