// Which GPUs this machine has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace bramble::gpu {

// Vulkan is missing, or a device is unfit or has failed.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// In the order of preference.
enum class DeviceKind { discrete, integrated, software };

struct DeviceFacts {
  size_t index = 0;  // as --gpu takes it
  std::string name;
  DeviceKind kind = DeviceKind::software;
  uint64_t memory = 0;  // bytes
  std::string lack;     // what Bramble needs and it has not; empty if nothing

  // Such as "GPU 0 (its name)".
  std::string title() const;
};

// Loads Vulkan's drivers. Throws DeviceError if there are none.
std::vector<DeviceFacts> list_devices();

// Asks only the kernel, so that a node which is to use no GPU loads no driver.
bool has_discrete_card(const std::filesystem::path& root = "/");

}  // namespace bramble::gpu
