// Knows which tokens each sequence of the KV cache holds, and decides which to keep. A prompt starts from the
// longest prefix that any of them has.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/model/evaluator.h"

namespace bramble {

// All but forget may throw ModelUnavailable.
class PrefixCache {
 public:
  explicit PrefixCache(Evaluator& evaluator) : evaluator_(evaluator) {}

  // Selects a sequence that holds as many of the prompt's first `reusable` tokens as can be had from
  // those with the same salt.
  void open(std::span<const Token> prompt, size_t reusable, const std::string& salt = "");
  // Of the selected sequence.
  size_t size() const { return sequences_[selected_].tokens.size(); }
  // Adds tokens to it, if need be at the cost of the ends of the others. See Evaluator::evaluate.
  std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows, size_t best_logits);
  // Undoes the end of the latest evaluate, so that it has at most this size, as when a draft was wrong.
  void accept_up_to(size_t tokens);

  // The tokens of the other sequences with its salt, by their numbers; valid until the next change.
  std::array<std::span<const Token>, max_sequences> idle() const;

  // For when the evaluator's KV cache was lost.
  void forget();

 private:
  struct Sequence {
    std::vector<Token> tokens;
    std::string salt;
    size_t prompt_size = 0;  // of its latest request
    uint64_t last_use = 0;
  };

  bool is_worth_keeping(const Sequence& sequence, size_t shared) const;
  size_t idle_positions() const;
  size_t least_recent(size_t spared) const;
  void make_room(size_t positions, size_t spared);
  void resume(size_t sequence, size_t source, size_t most);

  Evaluator& evaluator_;
  std::array<Sequence, max_sequences> sequences_;
  size_t selected_ = 0;
  size_t step_start_ = 0;           // the size before the latest evaluate
  bool has_undone_tokens_ = false;  // whose memory the selected sequence may still hold
  uint64_t uses_ = 0;
};

}  // namespace bramble
