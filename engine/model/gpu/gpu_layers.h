// The blocks of a stage that run on the node's GPU. The residual stays there from one to the next, and
// nothing is submitted until the CPU needs a result. So a stage that is all on the GPU is one submission a
// step, unless that takes long.
#pragma once

#include <map>
#include <optional>

#include "engine/model/gpu/gpu_attention.h"
#include "engine/model/residual/residual.h"

namespace bramble {

// Any of these may throw gpu::DeviceError.
class GpuLayers {
 public:
  // All of them must outlive it.
  GpuLayers(const Node& node, const GpuWeights& weights, const Workspace& workspace, Residual& residual);

  // Null if that mixer has none, or is on the CPU.
  LayerState* state_of(size_t layer);

  // Once the workspace is placed at a step's batch, and the residual has started.
  void begin_step();
  // The residual keeps only its last `kept_tokens`, once the mixer has taken them all in.
  void run_mixer(size_t layer, const Batch& batch, size_t kept_tokens);
  void run_feed_forward(size_t layer);
  // For the residual's last `rows`: out[row][vocab_size], of which only the first `vocabulary` are written.
  void compute_logits(TensorId norm, size_t rows, size_t vocabulary, float* out);

  // Hands the residual back to the CPU, unless it is there.
  void return_residual();
  // Waits for all that has been ordered.
  void end_step();

 private:
  GpuParts parts_of(size_t layer) const {
    return {node_.spec(), weights_, scratch_, static_cast<uint32_t>(layer)};
  }
  GpuRows take_residual();
  void add_layer_embedding(const GpuParts& parts);

  const Node& node_;
  const GpuWeights& weights_;
  gpu::Device& device_;
  const Workspace& workspace_;
  Residual& residual_;
  gpu::Buffer scratch_memory_;
  GpuScratch scratch_;
  std::map<size_t, GpuAttention> attention_;  // by layer
  std::optional<GpuRows> rows_;               // the residual, while it is here
  GpuRows layer_embeddings_;
};

}  // namespace bramble
