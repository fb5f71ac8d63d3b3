// What one block remembers of each sequence, on one rank. It is divided by heads, as the block's work is.
// State checks every argument before it calls these.
#pragma once

#include <cstddef>
#include <span>

#include "engine/cpu/pages.h"
#include "engine/model/plan.h"

namespace bramble {

class LayerState {
 public:
  virtual ~LayerState() = default;

  // Leaves `sequence` with that start of `source`, which may be itself, and frees the rest of its memory.
  // `checkpoint` was taken at that position, or is null if `source` ends there or can be cut there.
  virtual void resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) = 0;
  // A copy of what later tokens will overwrite, if anything.
  virtual Pages checkpoint(size_t sequence) const = 0;
  // The latest step stands up to this length of its sequence. Only a tentative one has a rest to undo.
  virtual void accept(size_t sequence, size_t length) = 0;

  // One head, in a form that depends on neither the plan, the context nor the kernels. StateShape gives the
  // positions and the size. `checkpoint` is as for resume, at the end of those positions.
  virtual void save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
                    std::span<std::byte> out) const = 0;
  virtual void load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) = 0;
};

}  // namespace bramble
