// A part of a model, or a small model, that guesses what the model will write.
#pragma once

#include <span>

#include "engine/generate/draft/step_costs.h"

namespace bramble {

class Guesser {
 public:
  virtual ~Guesser() = default;

  // Call it as a request starts.
  virtual void begin() = 0;

  // In these three, a text's tokens after the first `settled` are guesses.

  virtual bool can_read(std::span<const Token> text) const = 0;
  // How many of the text's tokens it has yet to read; at least the last.
  virtual size_t backlog(std::span<const Token> text, size_t settled) const = 0;
  // Reads some of the backlog. Returns the next token's logits [vocab_size], valid until the next call; or
  // nothing, if more is left. Throws ModelUnavailable if the model's own nodes fail.
  virtual std::span<const float> read(std::span<const Token> text, size_t settled) = 0;

  // For when the nodes change.
  virtual void forget() = 0;

  virtual StepCosts& costs() = 0;
};

}  // namespace bramble
