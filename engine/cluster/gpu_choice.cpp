#include "engine/cluster/gpu_choice.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "engine/cluster/compute.h"
#include "engine/cluster/gpu_check.h"
#include "engine/cluster/planning/forecast.h"
#include "engine/gpu/probe.h"
#include "engine/gpu/self_check.h"

namespace bramble {
namespace {

// Throws gpu::DeviceError unless it is faster than the CPU.
std::shared_ptr<gpu::Device> open_if_faster(const gpu::DeviceFacts& facts, uint64_t memory_limit,
                                            size_t threads) {
  if (facts.kind == gpu::DeviceKind::software) throw gpu::DeviceError(facts.title() + " is only software");
  std::shared_ptr<gpu::Device> device = open_gpu(facts.index, memory_limit);
  const NodeSpeed speed = Compute(threads, nullptr, device).measure_speed(WeightType::q4_0);
  const double gain = gain_of_gpu(speed, WeightType::q4_0);
  if (gain > 1) return device;
  throw gpu::DeviceError(fmt::format("{} has only {:.2f} times the speed of the CPU", facts.title(), gain));
}

std::shared_ptr<gpu::Device> best_gpu(uint64_t memory_limit, size_t threads) {
  std::vector<gpu::DeviceFacts> devices = gpu::list_devices();
  std::ranges::sort(devices, {},
                    [](const gpu::DeviceFacts& one) { return std::tuple(one.kind, ~one.memory, one.index); });
  std::vector<std::string> reasons;
  for (const gpu::DeviceFacts& facts : devices) {
    try {
      std::shared_ptr<gpu::Device> device = open_if_faster(facts, memory_limit, threads);
      for (const std::string& reason : reasons) spdlog::warn("{}", reason);
      return device;
    } catch (const std::runtime_error& error) {
      reasons.emplace_back(error.what());
    }
  }
  throw gpu::DeviceError(reasons.empty() ? "Vulkan finds none" : fmt::format("{}", fmt::join(reasons, "; ")));
}

}  // namespace

std::shared_ptr<gpu::Device> open_gpu(size_t index, uint64_t memory_limit) {
  auto device = std::make_shared<gpu::Device>(index);
  spdlog::info("checking {}, which takes longer the first time", device->facts().title());
  gpu::probe_arithmetic(*device);
  gpu::check_against_scalar(*device);
  check_tiny_model(device);
  device->limit_memory(memory_limit);
  return device;
}

std::shared_ptr<gpu::Device> choose_gpu(const GpuChoice& choice, size_t threads) {
  if (!choice.index && !choice.is_automatic) {
    if (gpu::has_discrete_card()) {
      spdlog::info("this machine has a graphics card, which --gpu auto would try");
    }
    return nullptr;
  }
  std::shared_ptr<gpu::Device> device;
  try {
    device =
        choice.index ? open_gpu(*choice.index, choice.memory_limit) : best_gpu(choice.memory_limit, threads);
  } catch (const gpu::DeviceError& error) {
    if (choice.index) throw;
    spdlog::warn("using no GPU: {}", error.what());
    return nullptr;
  }
  spdlog::info("{} gives the CPU's bits, and has {} MB to use", device->facts().title(),
               device->usable_memory() / 1'000'000);
  if (device->facts().kind == gpu::DeviceKind::software) {
    spdlog::warn("{} is only software, and far slower than the CPU's own kernels", device->facts().title());
  }
  return device;
}

std::string emulated_arithmetic(const gpu::Arithmetic& arithmetic) {
  std::vector<std::string_view> lacks;
  if (!arithmetic.fuses) lacks.emplace_back("a fused multiply-add");
  if (!arithmetic.keeps_subnormals) lacks.emplace_back("subnormals");
  if (!arithmetic.keeps_half_subnormals) lacks.emplace_back("subnormals of f16");
  return fmt::format("{}", fmt::join(lacks, ", "));
}

}  // namespace bramble
