// The generation loop: reuse the cached prefix, prefill in batches, then pick, draft and step.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/generate/draft/drafter.h"
#include "engine/generate/picker.h"
#include "engine/generate/prefix_cache.h"
#include "engine/generate/queue.h"

namespace bramble {

class Generator {
 public:
  // Makes the evaluator work again, with an empty KV cache, or else ends the job.
  using Recover = std::function<void(const ModelUnavailable&)>;
  // Lets the nodes that were kept out join the next recovery. Returns whether there are any.
  using CallReserves = std::function<bool()>;

  // `totals` reads the evaluator's running totals. Without a drafter, each step takes one token.
  Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals, Recover recover,
            CallReserves call_reserves, std::optional<Drafter> drafter = {}, Stores stores = {});

  // Runs a job of validated requests until it ends, by itself or from outside. After a recovery it
  // evaluates again what the stores lack; as that gives the same bits, the reply goes on unchanged.
  void run(Job& job);

  // Between jobs. See PrefixCache::save.
  void save_cache(SaveReason reason, const PrefixCache::GoOn& go_on) { cache_.save(reason, go_on); }
  // Call it before the nodes regroup between jobs, which empties the KV cache.
  void forget_cluster();

 private:
  struct Rows {
    std::span<const Token> draft;
    std::span<const float> logits;  // [1 + draft][vocab]: for the next token, then for each drafted one's
  };

  void generate(Job& job, const Request& request);
  Rows step(const Job& job, const Request& request, Picker& picker, size_t tokens_left);
  void require_room(const Job& job, size_t tokens);
  void open_cache(const Job& job, const Request& request);
  void score_prompt(Job& job, const Request& request, std::span<const float> logits);
  std::span<const float> catch_up(const Job& job, size_t best_logits,
                                  const std::function<void()>& before_batch = {},
                                  const std::function<void(std::span<const float>)>& on_all_logits = {});
  void recover(const Job& job, const ModelUnavailable& loss);

  Evaluator& evaluator_;
  PickerVocabulary vocabulary_;
  PrefixCache cache_;
  std::function<StepTotals()> totals_;
  Recover recover_;
  CallReserves call_reserves_;
  std::optional<Drafter> drafter_;
  std::vector<Token> tokens_;  // the prompt and the reply so far
  size_t scored_ = 0;          // of the prompt's tokens
  bool may_restore_ = false;   // from the stores, after a loss
  size_t furthest_loss_ = 0;   // how many of them the KV cache has held at a loss
  size_t losses_ = 0;          // that count against the request, since it last got further than that
};

}  // namespace bramble
