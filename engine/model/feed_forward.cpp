#include "engine/model/feed_forward.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bramble {

FeedForward::FeedForward(const Node& node)
    : node_(node),
      used_(experts_per_token(node.hyper())),
      router_stride_(round_up(node.hyper().experts, strip_rows)),
      router_logits_(node.config.batch_size * router_stride_),
      choices_(node.config.batch_size * used_, Choice{0, 1}),
      groups_(std::max<size_t>(node.hyper().experts, 1)) {}

size_t FeedForward::experts_per_token(const Hyperparameters& hyper) {
  return hyper.experts > 0 ? hyper.experts_used : 1;
}

void FeedForward::route(const Layer& layer, const Activation& input) {
  node_.pool.for_each(layer.router.strips(), [&](size_t strip) {
    StripOutput out;
    input.multiply(layer.router, strip, out);
    for (size_t token = 0; token < tokens_; ++token) {
      std::ranges::copy(out.rows[token], &router_logits_[token * router_stride_ + strip * strip_rows]);
    }
  });
  node_.pool.for_each(tokens_, [&](size_t token) { choose_experts(token); });
}

void FeedForward::choose_experts(size_t token) {
  const std::span terms(&router_logits_[token * router_stride_], node_.hyper().experts);
  node_.kernels.softmax_terms(terms.data(), terms.size(), std::ranges::max(terms), 1, terms.data());
  const float all = std::accumulate(terms.begin(), terms.end(), 0.0F);
  const std::span chosen(&choices_[token * used_], used_);
  if (std::isnan(all)) {  // pass it on to the logits, through experts that differ
    for (uint32_t i = 0; i < used_; ++i) chosen[i] = {i, all};
    return;
  }
  float sum = 0;
  for (Choice& choice : chosen) {
    const auto best = std::ranges::max_element(terms);  // the first of equals, so ties go to the lowest id
    choice = {static_cast<uint32_t>(best - terms.begin()), *best};
    sum += *best;
    *best = -1;
  }
  for (Choice& choice : chosen) choice.weight /= node_.hyper().normalize_expert_weights ? sum : all;
}

void FeedForward::group_by_expert() {
  for (const uint32_t expert : active_) {
    groups_[expert].tokens.clear();
    groups_[expert].hidden_rows.clear();
  }
  active_.clear();
  for (uint32_t row = 0; row < tokens_ * used_; ++row) {
    Group& group = groups_[choices_[row].expert];
    if (group.tokens.empty()) active_.push_back(choices_[row].expert);
    group.tokens.push_back(static_cast<uint32_t>(row / used_));
    group.hidden_rows.push_back(row);
  }
  std::ranges::sort(active_);
}

void FeedForward::expand(const Layer& layer, const Activation& input, Activation& hidden) {
  tokens_ = input.rows();
  if (node_.hyper().experts > 0) route(layer, input);
  group_by_expert();
  hidden.begin(tokens_ * used_, {&layer.experts[0].down});
  hidden.fill(layer.experts[0].gate.strips(), [&](Range strips) {
    node_.pool.for_each(active_.size() * strips.size(), [&](size_t item) {
      expand_strip(layer, active_[item / strips.size()], strips.begin + item % strips.size(), input, hidden);
    });
    return node_.share().hidden.begin + strips.end * strip_rows;
  });
  node_.profile.lap(Stage::gate_up);
}

void FeedForward::expand_strip(const Layer& layer, size_t expert_id, size_t strip, const Activation& input,
                               Activation& hidden) const {
  const Expert& expert = layer.experts[expert_id];
  const Group& group = groups_[expert_id];
  StripOutput gate, up;
  input.multiply(expert.gate, strip, group.tokens, gate);
  input.multiply(expert.up, strip, group.tokens, up);
  node_.kernels.swiglu(&gate.rows[0][0], &up.rows[0][0], group.tokens.size() * strip_rows);
  for (size_t i = 0; i < group.tokens.size(); ++i) {
    hidden.write(group.hidden_rows[i], expert.gate.rows.begin + strip * strip_rows, gate.rows[i]);
  }
}

void FeedForward::list_down_matrices(const Layer& layer, ReadAhead& upcoming) const {
  if (layer.experts.size() == 1) return;
  for (const uint32_t expert : active_) upcoming.add_expert(layer.experts[expert].down);
}

void FeedForward::contract(const Layer& layer, const Activation& hidden, size_t strip,
                           StripOutput& out) const {
  for (size_t token = 0; token < tokens_; ++token) std::ranges::fill(out.rows[token], 0.0F);
  for (const uint32_t expert : active_) {
    const Group& group = groups_[expert];
    StripOutput part;
    hidden.multiply(layer.experts[expert].down, strip, group.hidden_rows, part);
    for (size_t i = 0; i < group.tokens.size(); ++i) {
      const float weight = choices_[group.hidden_rows[i]].weight;
      float* sums = out.rows[group.tokens[i]];
      for (size_t row = 0; row < strip_rows; ++row) sums[row] += weight * part.rows[i][row];
    }
  }
}

}  // namespace bramble
