// Vulkan's loader, which is opened at run time so that the program runs without it, and an instance of it.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

#include "engine/gpu/devices.h"

// clang-format off
#define BRAMBLE_VULKAN_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateMemory) X(vkBeginCommandBuffer) X(vkBindBufferMemory) \
  X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatch) X(vkCmdFillBuffer) X(vkCmdPipelineBarrier) \
  X(vkCmdPushConstants) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateDevice) X(vkCreateFence) X(vkCreatePipelineLayout) X(vkCreateShaderModule) X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) X(vkDestroyDevice) X(vkDestroyFence) X(vkDestroyInstance) X(vkDestroyPipeline) \
  X(vkDestroyPipelineLayout) X(vkDestroyShaderModule) X(vkEndCommandBuffer) \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkFreeMemory) \
  X(vkGetBufferDeviceAddress) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) \
  X(vkGetPhysicalDeviceFeatures) X(vkGetPhysicalDeviceMemoryProperties) \
  X(vkGetPhysicalDeviceMemoryProperties2) X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkMapMemory) \
  X(vkQueueSubmit) X(vkResetFences) X(vkWaitForFences)
// clang-format on

namespace bramble::gpu {

struct Vulkan {
  // Throws DeviceError, saying what to install.
  Vulkan();
  Vulkan(const Vulkan&) = delete;
  Vulkan& operator=(const Vulkan&) = delete;
  ~Vulkan();

  DeviceFacts describe(size_t index) const;
  // The largest heap on the device itself.
  uint32_t main_heap(VkPhysicalDevice device) const;

  VkInstance instance = nullptr;
  std::vector<VkPhysicalDevice> devices;

#define BRAMBLE_DECLARE(name) PFN_##name name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  BRAMBLE_VULKAN_FUNCTIONS(BRAMBLE_DECLARE)
#undef BRAMBLE_DECLARE
};

// The list that a function of Vulkan gives in two calls: query(count, items).
template <class Item, class Query>
std::vector<Item> list_of(const Query& query) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count);
  query(&count, items.data());
  return items;
}

}  // namespace bramble::gpu
