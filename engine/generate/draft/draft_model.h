// A small model that reads along with the large one, to guess what that will write.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/generate/draft/guesser.h"
#include "engine/model/evaluator.h"

namespace bramble {

class DraftModel final : public Guesser {
 public:
  // `totals` reads the evaluator's running totals. `vocab_size` is the large model's.
  DraftModel(Evaluator& evaluator, std::function<StepTotals()> totals, size_t vocab_size);

  // Times a few steps. Call it once the evaluator is loaded.
  void measure();

  void begin() override;
  bool can_read(std::span<const Token> text) const override {
    return !has_failed_ && text.size() <= evaluator_.context();
  }
  size_t backlog(std::span<const Token> text, size_t settled) const override;
  // Reads one batch. A failure is logged, and ends its reading until begin.
  std::span<const float> read(std::span<const Token> text, size_t settled) override;
  // Frees its KV cache.
  void forget() override;
  StepCosts& costs() override { return costs_; }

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
