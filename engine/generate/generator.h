// The generation loop: reuse the cached prefix, prefill in batches, then pick and step.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/generate/picker.h"
#include "engine/generate/prefix_cache.h"
#include "engine/generate/queue.h"

namespace bramble {

class Generator {
 public:
  // Makes the evaluator work again, with an empty KV cache, or else ends the job.
  using Recover = std::function<void(const ModelUnavailable&)>;

  // `totals` reads the evaluator's running totals.
  Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals, Recover recover);

  // Runs a job of validated requests until it ends, by itself or from outside. After a recovery it
  // evaluates the tokens in hand again; as that gives the same bits, the reply goes on as if nothing had
  // happened.
  void run(Job& job);

  // For when the evaluator's KV cache was lost between jobs.
  void forget_cache() { cache_.forget(); }

 private:
  void generate(Job& job, const Request& request);
  void require_room(size_t tokens) const;
  void open_cache(const Job& job, const Request& request);
  std::span<const float> catch_up(const Job& job, size_t best_logits,
                                  const std::function<void()>& before_batch = {});
  void recover(const Job& job, const ModelUnavailable& loss);

  Evaluator& evaluator_;
  PickerVocabulary vocabulary_;
  PrefixCache cache_;
  std::function<StepTotals()> totals_;
  Recover recover_;
  std::vector<Token> tokens_;  // the prompt and the reply so far
};

}  // namespace bramble
