// One pass over a batch of tokens, as the root orders it. It travels as it lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bramble {

struct Step {
  enum class Output : uint64_t { logits, hidden_states };

  size_t sequence = 0;  // whose end the tokens are added to
  size_t tokens = 0;
  size_t output_rows = 0;  // how many of the last tokens need an output
  Output output = Output::logits;
  size_t best_logits = 0;  // see Evaluator::evaluate
};

}  // namespace bramble
