#include "engine/gpu/logical_device.h"

#include <fmt/format.h>

#include <algorithm>

namespace bramble::gpu {
namespace {

constexpr uint32_t most_argument_bytes = 128;

DeviceFacts facts_if_fit(const Vulkan& vulkan, size_t index) {
  if (index >= vulkan.devices.size()) {
    std::string found;
    for (size_t i = 0; i < vulkan.devices.size(); ++i) {
      found += (i > 0 ? ", " : "") + vulkan.describe(i).title();
    }
    throw DeviceError(
        fmt::format("there is no GPU {}; Vulkan finds {}", index, found.empty() ? "none" : found));
  }
  DeviceFacts facts = vulkan.describe(index);
  if (!facts.lack.empty()) throw DeviceError(fmt::format("{} lacks {}", facts.title(), facts.lack));
  return facts;
}

std::string cause_of(VkResult result) {
  switch (result) {
    case VK_ERROR_DEVICE_LOST:
      return "its driver has lost it";
    case VK_TIMEOUT:
      return "it does not answer";
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "it is out of memory";
    default:
      return fmt::format("Vulkan's error {}", static_cast<int>(result));
  }
}

}  // namespace

LogicalDevice::LogicalDevice(size_t index) : facts(facts_if_fit(vk, index)), physical_(vk.devices[index]) {
  VkPhysicalDeviceFloatControlsProperties floats{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties limits{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
                                                &floats};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &limits};
  vk.vkGetPhysicalDeviceProperties2(physical_, &properties);
  largest_allocation_ = limits.maxMemoryAllocationSize;
  controls = {floats.shaderDenormPreserveFloat32 == VK_TRUE,
              floats.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
              floats.shaderRoundingModeRTEFloat32 == VK_TRUE};

  const uint32_t family = compute_family();
  create_device(family);
  vk.vkGetDeviceQueue(device, family, 0, &queue);
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = family};
  check(vk.vkCreateCommandPool(device, &pool, nullptr, &pool_), "start");
  const VkCommandBufferAllocateInfo list{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
  check(vk.vkAllocateCommandBuffers(device, &list, &commands), "start");
  const VkFenceCreateInfo unsignalled{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  check(vk.vkCreateFence(device, &unsignalled, nullptr, &fence), "start");
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, most_argument_bytes};
  const VkPipelineLayoutCreateInfo only_arguments{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                                  .pushConstantRangeCount = 1,
                                                  .pPushConstantRanges = &arguments};
  check(vk.vkCreatePipelineLayout(device, &only_arguments, nullptr, &layout), "start");
}

LogicalDevice::~LogicalDevice() {
  if (is_hung) return;
  for (const auto& [key, pipeline] : pipelines_) vk.vkDestroyPipeline(device, pipeline, nullptr);
  vk.vkDestroyPipelineLayout(device, layout, nullptr);
  vk.vkDestroyFence(device, fence, nullptr);
  vk.vkDestroyCommandPool(device, pool_, nullptr);
  vk.vkDestroyDevice(device, nullptr);
}

// One that draws nothing, if there is one: it holds up no desktop, and drivers give its work more time.
uint32_t LogicalDevice::compute_family() const {
  const auto families =
      list_of<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
        vk.vkGetPhysicalDeviceQueueFamilyProperties(physical_, count, items);
      });
  const auto best = std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& family) {
    return std::pair(family.queueFlags & VK_QUEUE_COMPUTE_BIT, ~family.queueFlags & VK_QUEUE_GRAPHICS_BIT);
  });
  return static_cast<uint32_t>(best - families.begin());
}

void LogicalDevice::create_device(uint32_t family) {
  const char* budget = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
  const auto extensions = list_of<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    vk.vkEnumerateDeviceExtensionProperties(physical_, nullptr, count, items);
  });
  reports_budget_ = std::ranges::any_of(extensions, [&](const VkExtensionProperties& one) {
    return std::string_view(one.extensionName) == budget;
  });
  VkPhysicalDeviceVulkan13Features of_1_3{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                          .shaderIntegerDotProduct = VK_TRUE,
                                          .maintenance4 = VK_TRUE};
  const VkPhysicalDeviceVulkan12Features of_1_2{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .pNext = &of_1_3,
      .bufferDeviceAddress = VK_TRUE};
  const VkPhysicalDeviceFeatures of_1_0{.shaderInt64 = VK_TRUE};
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo one_queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = family,
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
  const VkDeviceCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &of_1_2,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &one_queue,
                                  .enabledExtensionCount = reports_budget_ ? 1U : 0,
                                  .ppEnabledExtensionNames = &budget,
                                  .pEnabledFeatures = &of_1_0};
  check(vk.vkCreateDevice(physical_, &wanted, nullptr, &device), "start");
}

void LogicalDevice::check(VkResult result, std::string_view action) {
  if (result == VK_SUCCESS) return;
  is_lost = true;
  throw DeviceError(fmt::format("{} failed to {}: {}", facts.title(), action, cause_of(result)));
}

// Vulkan lists the plainest and fastest types first. The host reads cached memory far faster than any other.
uint32_t LogicalDevice::memory_type(uint32_t allowed, Memory where) const {
  VkPhysicalDeviceMemoryProperties memory;
  vk.vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
  const uint32_t heap = vk.main_heap(physical_);
  const auto merit = [&](uint32_t type) {
    const auto has = [&](uint32_t flags) {
      return (memory.memoryTypes[type].propertyFlags & flags) == flags;
    };
    const bool is_allowed = (allowed >> type & 1) != 0;
    return where == Memory::on_device
               ? std::tuple(is_allowed, has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT),
                            memory.memoryTypes[type].heapIndex == heap)
               : std::tuple(is_allowed,
                            has(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT),
                            has(VK_MEMORY_PROPERTY_HOST_CACHED_BIT));
  };
  uint32_t best = 0;
  for (uint32_t type = 1; type < memory.memoryTypeCount; ++type) {
    if (merit(type) > merit(best)) best = type;
  }
  return best;
}

Allocation LogicalDevice::allocate(size_t bytes, Memory where) {
  const VkBufferCreateInfo buffer{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  Allocation allocation{.bytes = bytes};
  if (bytes <= largest_allocation_ &&
      vk.vkCreateBuffer(device, &buffer, nullptr, &allocation.buffer) == VK_SUCCESS) {
    VkMemoryRequirements need;
    vk.vkGetBufferMemoryRequirements(device, allocation.buffer, &need);
    const VkMemoryAllocateFlagsInfo with_address{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                                 .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &with_address, need.size,
                                      memory_type(need.memoryTypeBits, where)};
    if (vk.vkAllocateMemory(device, &memory, nullptr, &allocation.memory) == VK_SUCCESS &&
        vk.vkBindBufferMemory(device, allocation.buffer, allocation.memory, 0) == VK_SUCCESS) {
      return allocation;
    }
  }
  release(allocation);
  return {};
}

void LogicalDevice::release(const Allocation& allocation) {
  if (is_hung) return;
  vk.vkDestroyBuffer(device, allocation.buffer, nullptr);
  vk.vkFreeMemory(device, allocation.memory, nullptr);
}

uint64_t LogicalDevice::memory_budget() const {
  if (!reports_budget_) return facts.memory;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
  vk.vkGetPhysicalDeviceMemoryProperties2(physical_, &memory);
  return budget.heapBudget[vk.main_heap(physical_)];
}

VkPipeline LogicalDevice::pipeline(const Program& program, Arithmetic arithmetic) {
  Constants constants{arithmetic.fuses, arithmetic.keeps_subnormals, arithmetic.keeps_half_subnormals};
  std::ranges::copy(program.constants, constants.begin() + 3);
  VkPipeline& pipeline = pipelines_[{&program.shader, constants}];
  if (pipeline != VK_NULL_HANDLE) return pipeline;

  const std::vector<uint32_t> code = make_strict(program.shader, controls);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = code.size() * sizeof(uint32_t),
                                        .pCode = code.data()};
  VkShaderModule shader = VK_NULL_HANDLE;
  check(vk.vkCreateShaderModule(device, &source, nullptr, &shader), "read a shader");
  std::array<VkSpecializationMapEntry, std::tuple_size_v<Constants>> places{};
  for (uint32_t id = 0; id < places.size(); ++id) places[id] = {id, 4 * id, 4};
  const VkSpecializationInfo values{places.size(), places.data(), sizeof constants, constants.data()};
  const VkComputePipelineCreateInfo wanted{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = "main",
                .pSpecializationInfo = &values},
      .layout = layout};
  const VkResult result = vk.vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &wanted, nullptr, &pipeline);
  vk.vkDestroyShaderModule(device, shader, nullptr);
  check(result, "compile a shader");
  return pipeline;
}

}  // namespace bramble::gpu
