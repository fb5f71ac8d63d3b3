#include "engine/gpu/devices.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/cpu/system_files.h"
#include "engine/gpu/vulkan.h"

namespace bramble::gpu {

std::string DeviceFacts::title() const {
  return fmt::format("GPU {} ({})", index, name);
}

std::vector<DeviceFacts> list_devices() {
  const Vulkan vulkan;
  std::vector<DeviceFacts> devices(vulkan.devices.size());
  for (size_t index = 0; index < devices.size(); ++index) devices[index] = vulkan.describe(index);
  return devices;
}

// AMD's integrated ones name no maker of their memory, and Intel's lie on the first bus.
bool has_discrete_card(const std::filesystem::path& root) {
  std::error_code ignored;
  const std::filesystem::directory_iterator devices(root / "sys/bus/pci/devices", ignored);
  return std::any_of(begin(devices), end(devices), [](const std::filesystem::path& device) {
    if (!word_in(device / "class").starts_with("0x03")) return false;
    const std::string vendor = word_in(device / "vendor");
    return vendor == "0x10de" || (vendor == "0x1002" && !word_in(device / "mem_info_vram_vendor").empty()) ||
           (vendor == "0x8086" && !device.filename().string().starts_with("0000:00:"));
  });
}

}  // namespace bramble::gpu
