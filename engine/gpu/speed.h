// How fast a device computes, measured before it has any weights.
#pragma once

#include "engine/gpu/device.h"
#include "engine/kernels/weight_type.h"

namespace bramble::gpu {

// In the units of NodeSpeed.
struct Speed {
  double decode = 0;
  double prefill = 0;
  double attention = 0;
};

// Takes about half a second.
Speed measure_speed(Device& device, WeightType type);

}  // namespace bramble::gpu
