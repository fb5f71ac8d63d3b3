// What the root tells the ranks of a loaded model to do. It travels as it lies in memory.
#pragma once

#include "engine/model/step.h"

namespace bramble {

struct Order {
  enum class Kind : uint64_t {
    step,  // the rank's EmbeddingRows follow it
    resume,
    save,
    load,
    checkpoint,
    drop_checkpoint,
    report,
    report_with_bandwidth,
    release
  };

  Kind kind;
  Step step;                 // only its sequence, unless this is a step
  size_t source;             // to resume from
  Range positions;           // to resume, save or load; their end is that of a checkpoint to drop
  uint64_t has_fixed_state;  // to save or load
  size_t accepted;           // tokens of the latest step
};

}  // namespace bramble
