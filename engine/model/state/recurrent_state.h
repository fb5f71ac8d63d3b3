// One layer's state of a fixed size, which each token overwrites. It cannot be cut.
#pragma once

#include <array>
#include <functional>

#include "engine/model/evaluator.h"
#include "engine/model/state/layer_state.h"

namespace bramble {

class RecurrentState final : public LayerState {
 public:
  using OnAccept = std::function<void(size_t sequence, size_t length)>;

  RecurrentState(size_t heads, size_t head_floats, const Slice& slice, OnAccept on_accept);

  // [own heads][head_floats], all zero at the start of a text.
  const Pages& open(size_t sequence);

  void resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) override;
  Pages checkpoint(size_t sequence) const override { return sequences_[sequence].copy(); }
  void accept(size_t sequence, size_t length) override { on_accept_(sequence, length); }

  // Saved as it lies in memory.
  void save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
            std::span<std::byte> out) const override;
  void load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) override;

 private:
  size_t head_bytes_;
  Range own_;
  OnAccept on_accept_;
  std::array<Pages, max_sequences> sequences_;
};

}  // namespace bramble
