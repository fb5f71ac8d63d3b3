// Knows which tokens each sequence of the KV cache holds, and decides which to keep. A prompt starts from the
// longest prefix that any of them has. Where a model's state cannot be cut, it takes checkpoints at the
// places from which a later prompt is likely to go on.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/generate/prefix_store.h"
#include "engine/generate/request.h"
#include "engine/model/evaluator.h"

namespace bramble {

enum class SaveReason { idle, change, stop };  // a change is of the nodes or of their model

// All but forget may throw ModelUnavailable.
class PrefixCache {
 public:
  using GoOn = PrefixStore::GoOn;

  explicit PrefixCache(Evaluator& evaluator, Stores stores = {})
      : evaluator_(evaluator), stores_(stores), store_(evaluator, stores) {}

  // Selects a sequence that holds as many of the prompt's first `reusable` tokens as can be had from
  // those with the same salt, or from the stores.
  void open(
      std::span<const Token> prompt, size_t reusable, const std::string& salt = "", Landmarks landmarks = {},
      const GoOn& go_on = [] { return true; });
  // Extends it from the stores towards these tokens, which it must be a start of.
  void restore(std::span<const Token> tokens, const GoOn& go_on);
  // Of the selected sequence.
  size_t size() const { return sequences_[selected_].tokens.size(); }
  // The most tokens that the next evaluate should take, so that it ends where a checkpoint is due.
  size_t batch_size() const;
  // Adds tokens to it, if need be at the cost of the ends of the others. See Evaluator::evaluate.
  std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows, size_t best_logits);
  // Undoes the end of the latest evaluate, so that it has at most this size, as when a draft was wrong.
  void accept_up_to(size_t tokens);

  // The tokens of the other sequences with its salt, by their numbers; valid until the next change.
  std::array<std::span<const Token>, max_sequences> idle() const;

  // Copies to the stores what they lack. The memory gets it only if a worker could be lost, or if the nodes
  // are about to change.
  void save(SaveReason reason, const GoOn& go_on);

  // For when the evaluator's KV cache was lost.
  void forget();

 private:
  struct Sequence {
    std::vector<Token> tokens;
    std::vector<size_t> checkpoints;  // positions, in order
    std::string salt;
    size_t prompt_size = 0;  // of its latest request
    uint64_t last_use = 0;
    size_t in_memory = 0;  // its size when it was last saved there
    size_t on_disk = 0;
  };

  struct Match {
    size_t source;
    size_t shared = 0;
    size_t usable = 0;   // of those, what it can surely be resumed with
    size_t longest = 0;  // that any sequence shares
  };

  Match best_match(std::span<const Token> prompt, const std::string& salt) const;
  bool is_worth_keeping(const Sequence& sequence, size_t shared) const;
  size_t positions_of(const Sequence& sequence) const;
  size_t checkpoint_limit(size_t positions) const;
  void plan_checkpoints(size_t longest_shared, Landmarks landmarks);
  bool is_checkpoint_due() const;
  void keep_checkpoints(size_t sequence, size_t count);
  size_t idle_positions() const;
  size_t least_recent(size_t spared) const;
  void make_room(size_t positions, size_t checkpoints, size_t spared);
  void resume(size_t sequence, size_t source, size_t most);
  uint64_t free_copy_bytes(size_t selected_positions) const;
  bool save_all_to(Store& store, SaveReason reason, const GoOn& go_on);
  bool save_to(Store& store, size_t sequence, const GoOn& go_on);

  Evaluator& evaluator_;
  Stores stores_;
  PrefixStore store_;
  std::array<Sequence, max_sequences> sequences_;
  size_t selected_ = 0;
  size_t step_start_ = 0;           // the size before the latest evaluate
  bool has_undone_tokens_ = false;  // whose memory the selected sequence may still hold
  std::vector<size_t> planned_;     // checkpoints of the selected sequence, in order
  uint64_t uses_ = 0;
};

}  // namespace bramble
