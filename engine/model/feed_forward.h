// The gated feed-forward block. A dense model is a mixture of one expert, which takes every token.
#pragma once

#include <vector>

#include "engine/model/activation.h"

namespace bramble {

class FeedForward {
 public:
  explicit FeedForward(const Node& node);

  // Rows of the hidden activation per token.
  static size_t experts_per_token(const Hyperparameters& hyper);

  // Picks each token's experts, the same on every rank, and writes this rank's columns of `hidden`.
  void expand(const Layer& layer, const Activation& input, Activation& hidden);

  // Those that contract will read, if they depend on the token.
  void list_down_matrices(const Layer& layer, ReadAhead& upcoming) const;

  // A strip of the block's output, for every token: its experts' weighted outputs, added in id order.
  void contract(const Layer& layer, const Activation& hidden, size_t strip, StripOutput& out) const;

 private:
  struct Choice {
    uint32_t expert;
    float weight;
  };

  // The tokens that go to one expert, so that its weights are read once per batch.
  struct Group {
    std::vector<uint32_t> tokens;
    std::vector<uint32_t> hidden_rows;
  };

  void route(const Layer& layer, const Activation& input);
  void choose_experts(size_t token);
  void group_by_expert();
  void expand_strip(const Layer& layer, size_t expert_id, size_t strip, const Activation& input,
                    Activation& hidden) const;

  const Node& node_;
  size_t used_;
  size_t router_stride_;
  std::vector<float> router_logits_;  // [batch][router_stride]
  std::vector<Choice> choices_;       // [batch][used], indexed like the hidden rows
  std::vector<Group> groups_;         // [experts]
  std::vector<uint32_t> active_;      // experts with any tokens, ascending
  size_t tokens_ = 0;
};

}  // namespace bramble
