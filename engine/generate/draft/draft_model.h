// A small model that reads along with the large one, to guess what that will write.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/generate/draft/step_costs.h"
#include "engine/model/evaluator.h"

namespace bramble {

class DraftModel {
 public:
  // `totals` reads the evaluator's running totals. `vocab_size` is the large model's.
  DraftModel(Evaluator& evaluator, std::function<StepTotals()> totals, size_t vocab_size);

  // Times a few steps. Call it once the evaluator is loaded.
  void measure();

  // Call it as a request starts.
  void begin();

  bool can_read(std::span<const Token> text) const {
    return !has_failed_ && text.size() <= evaluator_.context();
  }
  // How many of the text's tokens it has yet to read; at least the last.
  size_t backlog(std::span<const Token> text) const;
  // Reads one batch of the backlog. Returns the next token's logits [vocab_size], valid until the next call;
  // or nothing, if more is left. A failure is logged, and ends its reading until begin. The text's tokens
  // after the first `settled` are guesses.
  std::span<const float> read(std::span<const Token> text, size_t settled);
  // Frees its KV cache.
  void forget();

  StepCosts& costs() { return costs_; }

 private:
  void move_checkpoint();

  Evaluator& evaluator_;
  std::function<StepTotals()> totals_;
  StepCosts costs_;
  std::vector<Token> read_;  // what its KV cache holds
  size_t checkpoint_ = 0;
  std::vector<Token> batch_;
  std::vector<float> logits_;
  bool has_failed_ = false;
  std::string last_failure_;
};

}  // namespace bramble
