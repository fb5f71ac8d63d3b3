// What one block remembers of each sequence, on one rank. It is divided by heads, as the block's work is.
// State checks every argument before it calls these.
#pragma once

#include <cstddef>
#include <span>

#include "engine/model/plan.h"

namespace bramble {

class LayerState {
 public:
  virtual ~LayerState() = default;

  // The longest start of `source`, of at most `most` positions, from which it could go on. All ranks agree.
  virtual size_t resumable(size_t source, size_t most) const = 0;
  // Leaves `sequence` with that start of `source`, which may be itself, and frees the rest of its memory.
  virtual void resume(size_t sequence, size_t source, size_t positions) = 0;
  // The latest step stands up to this length of its sequence, and the rest of it is undone.
  virtual void accept(size_t sequence, size_t length) = 0;

  // Those that a rank with this slice holds. Neighbours may both hold one, with the same bits.
  virtual Range heads_of(const Slice& slice) const = 0;
  // One head's run of positions, in a form that depends on neither the plan, the context nor the kernels.
  virtual size_t saved_bytes(Range positions) const = 0;
  virtual void save(size_t sequence, size_t head, Range positions, std::span<std::byte> out) const = 0;
  virtual void load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) = 0;
};

}  // namespace bramble
