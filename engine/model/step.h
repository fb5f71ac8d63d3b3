// One pass over a batch of tokens, as the root orders it. It travels as it lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/model/evaluator.h"

namespace bramble {

struct Step {
  enum class Output : uint64_t { logits, hidden_states };

  size_t sequence = 0;  // whose end the tokens are added to
  size_t tokens = 0;
  size_t output_rows = 0;  // how many of the last tokens need an output
  Output output = Output::logits;
  size_t best_logits = 0;  // see Evaluator::evaluate

  // Whether it may be a draft, whose end is undone if it is wrong.
  bool is_tentative() const { return output_rows == tokens && tokens > 1 && tokens <= max_step_tokens; }
  bool may_accept(size_t count) const {
    return count == tokens || (is_tentative() && count > 0 && count < tokens);
  }
};

}  // namespace bramble
