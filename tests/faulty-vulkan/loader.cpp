// A libvulkan.so.1 that passes calls on to the real one. Files in the folder $FAULTY_VULKAN change that:
//
//   lost       every submission reports a lost device
//   flushes    it flushes subnormals to zero
//   wrong      the products forget a type's offset
//   misrouted  the router does not normalise its weights
//   full       it refuses its next allocation of over 300 MB
//   discrete   the device claims to be a card
//   fast       it skips the work by which its speed is measured
//
// Each submission adds a byte to the file `submissions` there.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/gpu/flush_subnormals.h"

namespace {

VkInstance instance = nullptr;
bool skips_work = false;

std::filesystem::path file(const char* name) {
  return std::filesystem::path(std::getenv("FAULTY_VULKAN")) / name;
}

template <class Function = PFN_vkVoidFunction>
Function real(const char* name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen("libvulkan.so", RTLD_NOW), "vkGetInstanceProcAddr"));
  return reinterpret_cast<Function>(find(instance, name));
}

// This starts lavapipe's threads.
VkResult list_devices(VkInstance given, uint32_t* count, VkPhysicalDevice* devices) {
  std::optional<FlushSubnormals> like_a_card;
  if (exists(file("flushes"))) like_a_card.emplace();
  return real<PFN_vkEnumeratePhysicalDevices>("vkEnumeratePhysicalDevices")(given, count, devices);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  if (exists(file("lost"))) return VK_ERROR_DEVICE_LOST;
  std::ofstream(file("submissions"), std::ios::app) << '.';
  return real<PFN_vkQueueSubmit>("vkQueueSubmit")(queue, count, submissions, fence);
}

VkResult compile(VkDevice device, VkPipelineCache cache, uint32_t /*count*/,
                 const VkComputePipelineCreateInfo* wanted, const VkAllocationCallbacks* allocator,
                 VkPipeline* pipeline) {
  constexpr size_t offset_constant = 5;
  VkComputePipelineCreateInfo changed = *wanted;
  VkSpecializationInfo values = *wanted->stage.pSpecializationInfo;
  const auto* words = static_cast<const uint32_t*>(values.pData);
  std::vector<uint32_t> constants(words, words + values.mapEntryCount);
  if (exists(file("wrong"))) constants[offset_constant] = 0;
  values.pData = constants.data();
  changed.stage.pSpecializationInfo = &values;
  return real<PFN_vkCreateComputePipelines>("vkCreateComputePipelines")(device, cache, 1, &changed, allocator,
                                                                        pipeline);
}

void push(VkCommandBuffer commands, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
          uint32_t bytes, const void* values) {
  constexpr size_t routing_bytes = 72;
  constexpr size_t normalizes = 15;
  const auto* words = static_cast<const uint32_t*>(values);
  std::vector<uint32_t> arguments(words, words + bytes / 4);
  if (bytes == routing_bytes && exists(file("misrouted"))) arguments[normalizes] = 0;
  real<PFN_vkCmdPushConstants>("vkCmdPushConstants")(commands, layout, stages, offset, bytes,
                                                     arguments.data());
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* wanted, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* memory) {
  if (wanted->allocationSize > 300'000'000 && remove(file("full"))) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return real<PFN_vkAllocateMemory>("vkAllocateMemory")(device, wanted, allocator, memory);
}

void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real<PFN_vkGetPhysicalDeviceProperties>("vkGetPhysicalDeviceProperties")(device, properties);
  if (exists(file("discrete"))) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

// Only the measurement fills so much, and it frees that at its end.
void fill(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize bytes, uint32_t word) {
  skips_work = bytes > 100'000'000 && exists(file("fast"));
  real<PFN_vkCmdFillBuffer>("vkCmdFillBuffer")(commands, buffer, offset, bytes, word);
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  skips_work = false;
  real<PFN_vkFreeMemory>("vkFreeMemory")(device, memory, allocator);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (!skips_work) real<PFN_vkCmdDispatch>("vkCmdDispatch")(commands, x, y, z);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance given, const char* name) {
  const auto any = [](auto function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  const std::map<std::string_view, PFN_vkVoidFunction> own{{"vkEnumeratePhysicalDevices", any(list_devices)},
                                                           {"vkQueueSubmit", any(submit)},
                                                           {"vkCreateComputePipelines", any(compile)},
                                                           {"vkGetPhysicalDeviceProperties", any(describe)},
                                                           {"vkCmdPushConstants", any(push)},
                                                           {"vkAllocateMemory", any(allocate)},
                                                           {"vkCmdFillBuffer", any(fill)},
                                                           {"vkFreeMemory", any(free_memory)},
                                                           {"vkCmdDispatch", any(dispatch)}};
  instance = given;
  return own.contains(name) ? own.at(name) : real(name);
}
