// From --gpu to a device that is fit for work.
#pragma once

#include <memory>
#include <optional>

#include "engine/gpu/device.h"

namespace bramble {

struct GpuChoice {
  bool is_automatic = false;
  std::optional<size_t> index;  // with neither of these, it is off
  uint64_t memory_limit = 0;    // bytes; 0: none
};

// Opens a device, probes it and checks it against the scalar kernels. Throws gpu::DeviceError, saying why
// not.
std::shared_ptr<gpu::Device> open_gpu(size_t index, uint64_t memory_limit);

// Null if none is to be used; the log says why. Throws only for a device that was named. `threads` are the
// CPU's, as Compute takes them.
std::shared_ptr<gpu::Device> choose_gpu(const GpuChoice& choice, size_t threads);

// Such as "a fused multiply-add, subnormals"; empty if the shaders make up for nothing.
std::string emulated_arithmetic(const gpu::Arithmetic& arithmetic);

}  // namespace bramble
