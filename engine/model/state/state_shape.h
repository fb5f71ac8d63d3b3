// What each layer remembers, as every rank knows it, whether it holds that layer or not.
#pragma once

#include <vector>

#include "engine/model/evaluator.h"
#include "engine/model/plan.h"

namespace bramble {

struct StateShape {
  size_t heads = 0;            // 0 if it remembers nothing
  size_t serves = 1;           // see Slice::serving; 0: every rank of the stage holds all heads
  size_t position_bytes = 0;   // of a head's keys and values, as they are saved
  size_t window = 0;           // the positions that it keeps those for; 0: all
  size_t recurrent_bytes = 0;  // of a head
  size_t layer = 0;

  // Neighbours may both hold one, with the same bits.
  Range heads_of(const Slice& slice) const;
  // Whether its size does not depend on the sequence's length.
  bool is_fixed() const { return window > 0 || recurrent_bytes > 0; }
  Range saved_positions(StateRun run) const;
  // Of a head.
  size_t saved_bytes(StateRun run) const;
};

// Of those that remember anything, in order.
std::vector<StateShape> state_shapes(const ModelSpec& spec);

// A run is saved as [shape][head].
size_t saved_bytes(const std::vector<StateShape>& shapes, StateRun run);

}  // namespace bramble
