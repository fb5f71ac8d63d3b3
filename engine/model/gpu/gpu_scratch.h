// The memory on a GPU that all its layers use in turn. Each part has room for a whole batch.
#pragma once

#include <array>
#include <vector>

#include "engine/gpu/operations.h"
#include "engine/model/config.h"

namespace bramble {

struct GpuScratch {
  // Rows of logits that are computed at once.
  static constexpr size_t logit_rows = 16;

  // Takes its parts from `memory`.
  GpuScratch(const ModelConfig& config, gpu::Carver& memory);
  static size_t bytes_needed(const ModelConfig& config);

  gpu::Address residual;
  gpu::Input normed;  // the residual, for a block
  std::array<gpu::Address, 3>
      products;      // queries, keys and values; or gates, what they gate, and experts' outputs
  gpu::Input inner;  // the input of a block's last matrix
  gpu::Address output, side_output;  // of a block, and of the MLP beside its experts
  gpu::Address output_rms;

  // Of the queries, the keys and the values.
  std::array<gpu::Address, 3> head_rms;
  gpu::Address rotated_queries;
  gpu::Address query_scales;
  std::vector<gpu::Address> cosines, sines;  // for each of the model's RoPEs
  gpu::Address segments;
  size_t segment_bytes = 0;

  gpu::Address router_logits, shared_logits, choices, choice_weights, tiles;
  gpu::Address layer_embeddings;
  gpu::Address logits;
};

}  // namespace bramble
