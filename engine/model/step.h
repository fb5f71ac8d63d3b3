// One pass over a batch of tokens, as the root orders it. It travels as it lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/model/evaluator.h"

namespace bramble {

struct Step {
  enum class Output : uint64_t { logits, hidden_states, guess };

  size_t sequence = 0;  // whose end the tokens are added to
  size_t tokens = 0;
  size_t output_rows = 0;  // how many of the last tokens need an output
  Output output = Output::logits;
  size_t best_logits = 0;  // see Evaluator::evaluate
  // A guess runs one token through the draft head alone, and adds nothing to the sequence.
  size_t earlier_guesses = 0;  // since the sequence's end
  size_t vocabulary = 0;       // that gets logits, from the first token on; 0: all

  bool is_guess() const { return output == Output::guess; }
  // Whether it may be a draft, whose end is undone if it is wrong.
  bool is_tentative() const { return output_rows == tokens && tokens > 1 && tokens <= max_step_tokens; }
  bool may_accept(size_t count) const {
    return count == tokens || (is_tentative() && count > 0 && count < tokens);
  }
};

}  // namespace bramble
