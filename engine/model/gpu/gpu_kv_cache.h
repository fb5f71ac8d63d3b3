// One layer's keys and values on a GPU. The card holds those of the sequence in use, in the same layout as an
// ordinary cache, which holds the idle sequences. Positions are copied out only when something needs them
// there.
#pragma once

#include <optional>

#include "engine/gpu/operations.h"
#include "engine/model/blocks/block.h"
#include "engine/model/state/kv_cache.h"

namespace bramble {

class GpuKvCache final : public LayerState {
 public:
  GpuKvCache(gpu::Device& device, const AttentionSpec& spec, const ModelConfig& config);

  // Makes the batch's sequence the one on the card. The caller then stores the batch.
  const gpu::KvHeads& open(const Batch& batch);
  const gpu::KvHeads& heads() const { return heads_; }

  void resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) override;
  Pages checkpoint(size_t sequence) const override;
  void accept(size_t sequence, size_t length) override;
  void save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
            std::span<std::byte> out) const override;
  void load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) override;

 private:
  void copy_out(size_t sequence) const;

  gpu::Device& device_;
  const bool has_window_;
  mutable KvCache host_;
  gpu::Buffer buffer_;
  gpu::KvHeads heads_;
  std::optional<size_t> on_card_;  // the sequence
  mutable Range only_on_card_;     // its last positions
};

}  // namespace bramble
