#include "engine/kernels/dispatch.h"

#include <fmt/format.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "engine/cpu/features.h"
#include "engine/kernels/self_check.h"

namespace bramble {
namespace {

const KernelSet& requested_set() {
  const std::vector<const KernelSet*> sets = supported_kernel_sets();
  const char* setting = std::getenv("BRAMBLE_ISA");
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty() || name == "auto") return *sets.back();
  std::string choices = "auto";
  for (const KernelSet* set : sets) {
    if (name == set->name) return *set;
    choices += fmt::format(", {}", set->name);
  }
  throw std::runtime_error(fmt::format(
      "BRAMBLE_ISA is {:?}, which is no kernel set that this CPU can run; choose from {}", name, choices));
}

const KernelSet& checked_set() {
  const KernelSet& set = requested_set();
  if (matches_scalar(set)) return set;
  throw std::runtime_error(fmt::format(
      "the {} kernels give wrong results on this machine; set BRAMBLE_ISA to another set and report it",
      set.name));
}

}  // namespace

std::vector<const KernelSet*> supported_kernel_sets() {
  std::vector<const KernelSet*> sets{&scalar_kernels};
  [[maybe_unused]] const CpuFeatures cpu = detect_cpu_features();
#if defined(__x86_64__)
  if (cpu.avx2) sets.push_back(&avx2_kernels);
  if (cpu.avx_vnni) sets.push_back(&avx_vnni_kernels);
  if (cpu.avx512) sets.push_back(&avx512_kernels);
  if (cpu.avx512_vnni) sets.push_back(&avx512_vnni_kernels);
#elif defined(__aarch64__)
  if (cpu.neon) sets.push_back(&neon_kernels);
  if (cpu.neon_dot) sets.push_back(&neon_dot_kernels);
  static const KernelSet neon_i8mm_kernels = [] {
    KernelSet set = neon_dot_kernels;
    set.name = "neon-i8mm";
    set.multiply_quantized = neon_i8mm_multiply;
    return set;
  }();
  if (cpu.neon_i8mm) sets.push_back(&neon_i8mm_kernels);
#endif
  return sets;
}

const KernelSet& default_kernel_set() {
  static const KernelSet& set = checked_set();
  return set;
}

std::string_view kernel_set_name(const KernelSet& set) {
  return set.name;
}

}  // namespace bramble
