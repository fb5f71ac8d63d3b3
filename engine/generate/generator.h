// The generation loop: reuse the cached prefix, prefill in batches, then sample and step.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/generate/queue.h"
#include "engine/model/evaluator.h"
#include "engine/text/tokenizer.h"

namespace bramble {

class Generator {
 public:
  // Makes the evaluator work again, with an empty KV cache, or else ends the job.
  using Recover = std::function<void(const ModelUnavailable&)>;

  // `totals` reads the evaluator's running totals.
  Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals, Recover recover);

  // Runs a job with a validated request until it ends, by itself or from outside. After a recovery it
  // evaluates the job's tokens again; as that gives the same bits, the reply goes on as if nothing had
  // happened.
  void run(Job& job);

  // For when the evaluator's KV cache was lost between jobs.
  void forget_cache() { cached_ = 0; }

 private:
  void generate(Job& job);
  void keep_cached_prefix(const Request& request);
  void require_room(size_t tokens) const;
  std::span<const float> catch_up(const Job& job, size_t best_logits);

  Evaluator& evaluator_;
  Tokenizer tokenizer_;
  std::function<StepTotals()> totals_;
  Recover recover_;
  std::vector<Token> end_tokens_;
  std::vector<Token> tokens_;  // the prompt and the reply so far
  size_t cached_ = 0;          // of those, how many the KV cache holds
};

}  // namespace bramble
