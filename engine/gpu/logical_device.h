// The objects that Vulkan needs for computing on one device: a queue, memory and pipelines.
#pragma once

#include <atomic>
#include <map>

#include "engine/gpu/device.h"
#include "engine/gpu/strict_spirv.h"
#include "engine/gpu/vulkan.h"

namespace bramble::gpu {

struct Allocation {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  size_t bytes = 0;
};

class LogicalDevice {
 public:
  enum class Memory { on_device, shared_with_host };

  explicit LogicalDevice(size_t index);
  ~LogicalDevice();

  // Unless it is a success, this marks the device as lost and throws DeviceError.
  void check(VkResult result, std::string_view action);

  // It has no bytes if the driver refuses.
  Allocation allocate(size_t bytes, Memory where);
  void release(const Allocation& allocation);
  // Of the main heap: its size, less what other programs use.
  uint64_t memory_budget() const;

  // It is compiled at its first use.
  VkPipeline pipeline(const Program& program, Arithmetic arithmetic);

  const Vulkan vk;
  const DeviceFacts facts;
  FloatControls controls;
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
  VkCommandBuffer commands = nullptr;
  VkFence fence = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  std::atomic<bool> is_lost = false;
  bool is_hung = false;  // freeing what it still uses would wait for ever

 private:
  using Constants = std::array<uint32_t, 3 + std::tuple_size_v<decltype(Program::constants)>>;

  uint32_t compute_family() const;
  void create_device(uint32_t family);
  uint32_t memory_type(uint32_t allowed, Memory where) const;

  VkPhysicalDevice physical_;
  uint64_t largest_allocation_ = 0;
  bool reports_budget_ = false;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::map<std::pair<const Shader*, Constants>, VkPipeline> pipelines_;
};

}  // namespace bramble::gpu
