// blocks/attention.cpp on a GPU, for all heads.
#pragma once

#include "engine/model/gpu/gpu_kv_cache.h"
#include "engine/model/gpu/gpu_parts.h"

namespace bramble {

class GpuAttention {
 public:
  // `lender` is the one whose keys and values it borrows, if it does.
  GpuAttention(const GpuParts& parts, const ModelConfig& config, const GpuAttention* lender);

  // `residual` has the batch's last tokens. Leaves the last `outputs` of their outputs in scratch.output.
  void run(const Batch& batch, GpuRows residual, size_t outputs);
  // Null if it borrows.
  LayerState* state() { return own_cache_.get(); }

 private:
  // These three are side by side in each step, and in the scratch.
  enum Kind : size_t { queries, keys, values };
  struct Heads {
    Kind kind;
    size_t tokens, count;
    gpu::Address source;
    size_t stride;
    gpu::Address norm = 0;
    bool has_norm = norm != 0;
  };

  void project(const gpu::Input& input, size_t tokens, size_t outputs) const;
  void find_factors(const Batch& batch, std::span<const Heads> all) const;
  gpu::Address inverse_rms_of(const Heads& heads) const;
  gpu::Rotation rotation_of(const Batch& batch, const Heads& heads) const;

  const GpuParts parts_;
  const AttentionSpec& spec_;
  std::unique_ptr<GpuKvCache> own_cache_;
  const GpuKvCache& cache_;
};

}  // namespace bramble
