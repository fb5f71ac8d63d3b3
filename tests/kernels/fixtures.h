#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "engine/cpu/features.h"
#include "engine/cpu/pages.h"
#include "engine/kernels/dispatch.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {

extern const KernelSet emulated_avx_vnni_kernels;

// The sets that this CPU runs, itself or through SIMDe.
inline std::vector<const KernelSet*> tested_sets() {
  std::vector<const KernelSet*> sets = supported_kernel_sets();
#if defined(__x86_64__)
  const CpuFeatures cpu = detect_cpu_features();
  if (cpu.avx2 && !cpu.avx_vnni) sets.push_back(&emulated_avx_vnni_kernels);
#endif
  return sets;
}

// Zeroed elements that end at an unreadable page, so that a kernel which overruns them crashes.
template <class T>
class Guarded {
 public:
  explicit Guarded(size_t count) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t bytes = (count * sizeof(T) + page - 1) / page * page;
    pages_ = Pages(bytes + page);
    mprotect(pages_.data() + bytes, page, PROT_NONE);
    span = {reinterpret_cast<T*>(pages_.data() + bytes) - count, count};
  }

  std::span<T> span;

 private:
  Pages pages_;
};

inline std::vector<float> random_floats(size_t count, float spread, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

inline bool same_bits(std::span<const float> a, std::span<const float> b) {
  return std::ranges::equal(std::as_bytes(a), std::as_bytes(b));
}

}  // namespace bramble
