// Asks a driver for IEEE arithmetic, as far as it can give it. That depends on the device, so it is added to
// a shader at run time.
#pragma once

#include <vector>

#include "engine/gpu/shaders.h"

namespace bramble::gpu {

// What a device can promise for 32-bit floats.
struct FloatControls {
  bool keeps_subnormals = false;
  bool keeps_special_values = false;  // signed zeros, infinities and NaN
  bool rounds_to_even = false;
};

// Also forbids contracting or regrouping any operation, as -ffp-contract=off does on the CPU.
std::vector<uint32_t> make_strict(Shader shader, FloatControls controls);

}  // namespace bramble::gpu
