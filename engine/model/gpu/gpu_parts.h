#pragma once

#include "engine/model/gpu/gpu_scratch.h"
#include "engine/model/gpu/gpu_weights.h"

namespace bramble {

// Some tokens' rows of floats, on the GPU.
struct GpuRows {
  gpu::Address first = 0;
  size_t count = 0;
  size_t columns = 0;

  GpuRows last(size_t rows) const {
    return {first + (count - rows) * columns * sizeof(float), rows, columns};
  }
};

// What a block on the GPU works with. All of it outlives the block.
struct GpuParts {
  const ModelSpec& spec;
  const GpuWeights& weights;
  const GpuScratch& scratch;
  uint32_t layer;

  gpu::Device& device() const { return weights.device; }
  gpu::Matrix matrix(Role role, Role biases = Role::count) const {
    return weights.matrix(role, layer, biases);
  }
  gpu::Address vector(Role role) const { return weights.vector(role, layer); }

  // Makes `scratch.normed`.
  const gpu::Input& normed(GpuRows rows, Role norm) const {
    device().side_by_side([&] {
      gpu::make_input(device(), rows.first, rows.count, rows.columns, vector(norm), {}, scratch.normed);
      find_rms(rows, scratch.normed.inverse_rms);
    });
    return scratch.normed;
  }

  gpu::Address find_rms(GpuRows rows, gpu::Address results) const {
    gpu::inverse_rms(device(), rows.first, rows.count, {rows.columns}, spec.norm_epsilon, results);
    return results;
  }

  // Applies an RMSNorm to its source first, if it has weights.
  void add(gpu::Addition addition, size_t tokens) const {
    if (addition.weights != 0) {
      addition.inverse_rms = find_rms({addition.source, tokens, spec.width}, scratch.output_rms);
    }
    gpu::add(device(), addition, tokens, spec.width);
  }
};

}  // namespace bramble
