// The generation loop: reuse the cached prefix, prefill in batches, then sample and step.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/generate/queue.h"
#include "engine/model/evaluator.h"
#include "engine/text/tokenizer.h"

namespace bramble {

// Make a new one whenever the evaluator's KV cache is lost.
class Generator {
 public:
  // `totals` reads the evaluator's running totals.
  Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals);

  // Runs a job with a validated request until it ends, by itself or from outside. What the evaluator throws
  // passes through and leaves the job open.
  void run(Job& job);

 private:
  void generate(Job& job);
  size_t keep_cached_prefix(const Request& request);
  std::span<const float> prefill(const Job& job);
  std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows);

  Evaluator& evaluator_;
  Tokenizer tokenizer_;
  std::function<StepTotals()> totals_;
  std::vector<Token> end_tokens_;
  std::vector<Token> cached_;  // what the KV cache holds
};

}  // namespace bramble
