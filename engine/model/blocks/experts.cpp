// A mixture of experts. Every rank runs the router, and has its slice of every expert.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/model/blocks/list.h"
#include "engine/model/blocks/mlp.h"

namespace bramble {
namespace {

// The inner vector has a row for each token and each of its experts.
class Experts final : public Block {
 public:
  Experts(const ExpertsSpec& spec, const BlockParts& parts);

  void expand(const Batch& batch, const Activation& input, Activation& inner) override;
  void contract(const Activation& inner, size_t strip, StripOutput& out) const override;
  void list_chosen_matrices(ReadAhead& upcoming) const override {
    for (const Group& group : groups_) upcoming.add_expert(group.expert->down.memory());
  }

 private:
  struct Choice {
    uint32_t expert;
    float weight;
  };

  // The tokens that go to one expert, so that its weights are read once per batch.
  struct Group {
    const MlpWeights* expert;
    std::span<const uint32_t> tokens;
    std::span<const uint32_t> inner_rows;
  };

  std::span<float> router_logits(size_t token) const;
  void route(const Activation& input);
  void choose_experts(size_t token);
  void group_by_expert(size_t rows);

  const ExpertsSpec spec_;
  const Node& node_;
  Workspace& workspace_;
  Matrix router_;
  std::vector<MlpWeights> experts_;
  std::vector<Choice> choices_;        // [inner row]
  std::vector<uint32_t> sorted_rows_;  // the inner rows, by expert
  std::vector<uint32_t> sorted_tokens_;
  std::vector<Group> groups_;  // of the experts with any tokens, in id order
};

Experts::Experts(const ExpertsSpec& spec, const BlockParts& parts)
    : Block({.columns = spec.width,
             .readers = parts.readers(Exchange::feed_forward_inner),
             .rows_per_token = spec.used}),
      spec_(spec),
      node_(parts.node),
      workspace_(parts.workspace),
      router_(parts.matrix(Role::router)),
      choices_(node_.config.batch_size * spec.used),
      sorted_rows_(choices_.size()),
      sorted_tokens_(choices_.size()) {
  for (uint32_t expert = 0; expert < spec.count; ++expert) experts_.emplace_back(parts, expert);
  groups_.reserve(spec.count);
}

std::span<float> Experts::router_logits(size_t token) const {
  return {&workspace_.scratch[token * router_.strips() * strip_rows], spec_.count};
}

void Experts::route(const Activation& input) {
  node_.pool.for_each(router_.strips(), [&](size_t strip) {
    StripOutput out;
    input.multiply(router_, strip, out);
    for (size_t token = 0; token < input.rows(); ++token) {
      std::ranges::copy(out.rows[token], router_logits(token).data() + strip * strip_rows);
    }
  });
  node_.pool.for_each(input.rows(), [&](size_t token) { choose_experts(token); });
}

void Experts::choose_experts(size_t token) {
  const std::span<float> terms = router_logits(token);
  node_.kernels.softmax_terms(terms.data(), terms.size(), std::ranges::max(terms), 1, terms.data());
  const float all = std::accumulate(terms.begin(), terms.end(), 0.0F);
  const std::span chosen(&choices_[token * spec_.used], spec_.used);
  if (std::isnan(all)) {  // pass it on to the logits, through experts that differ
    for (uint32_t i = 0; i < spec_.used; ++i) chosen[i] = {i, all};
    return;
  }
  float sum = 0;
  for (Choice& choice : chosen) {
    const auto best = std::ranges::max_element(terms);  // the first of equals, so ties go to the lowest id
    choice = {static_cast<uint32_t>(best - terms.begin()), *best};
    sum += *best;
    *best = -1;
  }
  for (Choice& choice : chosen) choice.weight /= spec_.normalize ? sum : all;
}

void Experts::group_by_expert(size_t rows) {
  const std::span sorted = std::span(sorted_rows_).first(rows);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, [&](uint32_t row) { return uint64_t{choices_[row].expert} << 32 | row; });
  groups_.clear();
  for (size_t first = 0, end = 0; first < rows; first = end) {
    const uint32_t expert = choices_[sorted[first]].expert;
    for (; end < rows && choices_[sorted[end]].expert == expert; ++end) {
      sorted_tokens_[end] = static_cast<uint32_t>(sorted[end] / spec_.used);
    }
    groups_.push_back(
        {&experts_[expert], {&sorted_tokens_[first], end - first}, sorted.subspan(first, end - first)});
  }
}

void Experts::expand(const Batch& /*batch*/, const Activation& input, Activation& inner) {
  route(input);
  group_by_expert(inner.rows());
  const Matrix& gate = experts_[0].gate;
  inner.fill(gate.strips(), [&](Range strips) {
    node_.pool.for_each(groups_.size() * strips.size(), [&](size_t item) {
      const Group& group = groups_[item / strips.size()];
      group.expert->expand(node_.kernels, strips.begin + item % strips.size(), input, group.tokens, inner,
                           group.inner_rows);
    });
    return gate.rows.begin + strips.end * strip_rows;
  });
  node_.profile.lap(Activity::gate_up);
}

// A token's output is its experts' weighted outputs, added in id order.
void Experts::contract(const Activation& inner, size_t strip, StripOutput& out) const {
  for (size_t token = 0; token < inner.rows() / spec_.used; ++token) std::ranges::fill(out.rows[token], 0.0F);
  for (const Group& group : groups_) {
    StripOutput part;
    inner.multiply(group.expert->down, strip, group.inner_rows, part);
    for (size_t i = 0; i < group.tokens.size(); ++i) {
      const float weight = choices_[group.inner_rows[i]].weight;
      float* sums = out.rows[group.tokens[i]];
      for (size_t row = 0; row < strip_rows; ++row) sums[row] += weight * part.rows[i][row];
    }
  }
}

}  // namespace

std::unique_ptr<Block> make_block(const ExpertsSpec& spec, const BlockParts& parts) {
  return std::make_unique<Experts>(spec, parts);
}

BlockCost cost_of(const ExpertsSpec& spec, const Slice& slice) {
  return {.inner_columns = spec.used * spec.width,
          .own_inner_columns = spec.used * slice.of(spec.width, strip_rows).size(),
          .scratch_columns = round_up(spec.count, strip_rows)};
}

}  // namespace bramble
