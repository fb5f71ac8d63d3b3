#include "engine/gpu/vulkan.h"

#include <dlfcn.h>

namespace bramble::gpu {
namespace {

// As the shaders declare them.
constexpr uint32_t most_threads_in_a_group = 256;
constexpr uint32_t most_shared_bytes = 32768;

// The library is never closed, since drivers leave threads behind.
PFN_vkGetInstanceProcAddr open_loader() {
  void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(
        "Vulkan's loader, libvulkan.so.1, is not installed; on Debian its package is libvulkan1");
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
}

}  // namespace

Vulkan::Vulkan() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "bramble",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (create(&wanted, nullptr, &instance) != VK_SUCCESS) {
    throw DeviceError(
        "Vulkan has no working driver; install NVIDIA's, or for AMD and Intel mesa-vulkan-drivers");
  }
#define BRAMBLE_FIND(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
  BRAMBLE_VULKAN_FUNCTIONS(BRAMBLE_FIND)
#undef BRAMBLE_FIND
  devices = list_of<VkPhysicalDevice>(
      [&](uint32_t* count, VkPhysicalDevice* items) { vkEnumeratePhysicalDevices(instance, count, items); });
}

Vulkan::~Vulkan() {
  vkDestroyInstance(instance, nullptr);
}

uint32_t Vulkan::main_heap(VkPhysicalDevice device) const {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(device, &memory);
  const auto own_bytes = [&](uint32_t heap) {
    return (memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) * memory.memoryHeaps[heap].size;
  };
  uint32_t best = 0;
  for (uint32_t heap = 1; heap < memory.memoryHeapCount; ++heap) {
    if (own_bytes(heap) > own_bytes(best)) best = heap;
  }
  return best;
}

// Vulkan 1.3 includes buffer addresses and integer dot products.
DeviceFacts Vulkan::describe(size_t index) const {
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceFeatures features;
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceProperties(devices[index], &properties);
  vkGetPhysicalDeviceFeatures(devices[index], &features);
  vkGetPhysicalDeviceMemoryProperties(devices[index], &memory);
  DeviceFacts facts{index, properties.deviceName, DeviceKind::discrete,
                    memory.memoryHeaps[main_heap(devices[index])].size};
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) facts.kind = DeviceKind::integrated;
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) facts.kind = DeviceKind::software;
  if (properties.apiVersion < VK_API_VERSION_1_3) {
    facts.lack = "a driver for Vulkan 1.3";
  } else if (features.shaderInt64 == VK_FALSE) {
    facts.lack = "64-bit integers";
  } else if (properties.limits.maxComputeWorkGroupInvocations < most_threads_in_a_group ||
             properties.limits.maxComputeSharedMemorySize < most_shared_bytes) {
    facts.lack = "work groups of 256 threads with 32 KiB of shared memory";
  }
  return facts;
}

}  // namespace bramble::gpu
