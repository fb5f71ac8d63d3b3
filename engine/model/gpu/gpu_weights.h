// The part of a rank's weights that lies on its GPU: some matrices, and a copy of every vector.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "engine/gpu/operations.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

class GpuWeights {
 public:
  // Throws gpu::DeviceError.
  GpuWeights(gpu::Device& own_device, const ModelConfig& config, const Slice& slice);

  static size_t bytes_needed(const ModelConfig& config, const Slice& slice);
  size_t bytes() const { return bytes_; }

  // To a tensor as it is held, from `offset` on. Thread-safe.
  void store(TensorId id, size_t offset, std::span<const std::byte> bytes);

  // These two give all of a layer's experts at once. A vector that the model lacks is 0.
  gpu::Matrix matrix(Role role, uint32_t layer, Role biases = Role::count) const;
  gpu::Address vector(Role role, uint32_t layer) const;

  gpu::Device& device;

 private:
  struct Place {
    gpu::Matrix matrix;  // a vector is one row
    size_t expert_bytes = 0;
  };

  std::map<TensorId, Place> places_;
  std::vector<gpu::Buffer> buffers_;
  size_t bytes_ = 0;
  std::mutex mutex_;
};

}  // namespace bramble
