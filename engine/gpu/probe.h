// Finds what a device's own arithmetic gets right, which Vulkan leaves open.
#pragma once

#include <string>

#include "engine/gpu/device.h"

namespace bramble::gpu {

// Sets device.arithmetic().
void probe_arithmetic(Device& device);

// With device.arithmetic() as it is: the first basic operation that differs from the CPU's, or nothing.
// `seed` chooses the operands.
std::string wrong_operation(Device& device, uint32_t seed = 1);

}  // namespace bramble::gpu
