// A mixture of experts. Every rank has its slice of every expert.
#pragma once

#include <optional>

#include "engine/model/blocks/mlp.h"
#include "engine/model/blocks/router.h"

namespace bramble {

// The inner vector has a row for each token and each of its experts. A shared expert's is at its side.
class Experts final : public Block {
 public:
  Experts(const ExpertsSpec& spec, const BlockParts& parts, float router_scale = 1);

  void expand(const Batch& batch, const Activation& input, Activation& inner) override;
  // For a router with an input of its own.
  void route_and_expand(const Activation& router_input, const Activation& input, Activation& inner);
  void contract(const Activation& inner, size_t strip, StripOutput& out) const override;
  void list_likely_matrices(const Activation& input, ReadAhead& upcoming) override;
  void list_chosen_matrices(ReadAhead& upcoming) const override {
    for (const Group& group : groups_) upcoming.add_expert(group.expert->down.memory());
  }

 private:
  // The tokens that go to one expert, so that its weights are read once per batch.
  struct Group {
    const MlpWeights* expert;
    std::span<const uint32_t> tokens;
    std::span<const uint32_t> inner_rows;
  };

  void group_by_expert(size_t rows);

  const ExpertsSpec spec_;
  const Node& node_;
  Router router_;
  std::vector<MlpWeights> experts_;
  std::optional<MlpWeights> shared_;
  std::vector<uint32_t> sorted_rows_;  // the inner rows, by expert
  std::vector<uint32_t> sorted_tokens_;
  std::vector<Group> groups_;  // of the experts with any tokens, in id order
};

}  // namespace bramble
