// The model's own guesser: one more layer, which goes on from the model's final state. It runs on the nodes,
// and the model's steps keep its keys and values, so it never falls behind.
#pragma once

#include <functional>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/generate/draft/guesser.h"

namespace bramble {

class DraftHead final : public Guesser {
 public:
  // See Deployment::guess.
  using Guess = std::function<std::span<const float>(Token token, size_t earlier_guesses, size_t vocabulary,
                                                     size_t best_logits)>;

  // `totals` reads the model's running totals.
  DraftHead(Guess guess, std::function<StepTotals()> totals, size_t vocab_size);

  void begin() override;
  bool can_read(std::span<const Token> text) const override { return text.size() > 1; }
  size_t backlog(std::span<const Token> text, size_t settled) const override;
  // The model must have read all the settled tokens but the last.
  std::span<const float> read(std::span<const Token> text, size_t settled) override;
  void forget() override;
  StepCosts& costs() override { return costs_; }

 private:
  size_t vocabulary_for(std::span<const Token> text);

  Guess guess_;
  std::function<StepTotals()> totals_;
  StepCosts costs_;
  size_t settled_ = 0;  // at the latest read
  size_t read_ = 0;     // tokens of that text
  std::vector<Token> recent_;
  std::vector<float> logits_;
};

}  // namespace bramble
