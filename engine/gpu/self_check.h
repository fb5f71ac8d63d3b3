#pragma once

#include <string_view>

#include "engine/gpu/device.h"

namespace bramble::gpu {

// Compares the device with the scalar kernels: the basic operations, what makes an input, the products of
// every weight type and attention. Throws DeviceError, naming the device and the first thing that differs.
void check_against_scalar(Device& device);

// Throws that error.
[[noreturn]] void refuse_device(const Device& device, std::string_view what_differs);

}  // namespace bramble::gpu
