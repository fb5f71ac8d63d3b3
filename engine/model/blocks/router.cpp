#include "engine/model/blocks/router.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bramble {
namespace {

void apply_sigmoid(const KernelSet& kernels, float* values, size_t count) {
  float ones[strip_rows];
  std::ranges::fill(ones, 1.0F);
  for (size_t i = 0; i < count; i += strip_rows) {
    kernels.apply_gate(Gating::sigmoid, values + i, ones, strip_rows);
  }
}

}  // namespace

Router::Router(const ExpertsSpec& spec, const BlockParts& parts, float logit_scale)
    : spec_(spec),
      node_(parts.node),
      logit_scale_(logit_scale),
      projection_(parts),
      bias_(parts.vector(Role::router_bias)),
      choice_bias_(parts.vector(Role::choice_bias)),
      expert_scales_(parts.vector(Role::expert_scales)),
      choices_(node_.config.batch_size * spec.used),
      shared_weights_(node_.config.batch_size) {
  projection_.add(parts.matrix(Role::router));
  if (spec.shared_width > 0) shared_offset_ = projection_.add(parts.matrix(Role::shared_router));
}

void Router::run(const Activation& input) {
  projection_.run(input);
  node_.pool.for_each(input.rows(), [&](size_t token) {
    choose(token);
    if (spec_.shared_width == 0) return;
    float* logit = projection_.row(token) + shared_offset_;
    apply_sigmoid(node_.kernels, logit, 1);
    shared_weights_[token] = *logit;
  });
}

// Turns the logits into sigmoids, or into the terms of a softmax. Returns their sum.
float Router::score(std::span<float> logits) const {
  if (logit_scale_ != 1) {
    for (float& logit : logits) logit *= logit_scale_;
  }
  for (size_t i = 0; i < bias_.size(); ++i) logits[i] += bias_[i];
  if (spec_.sigmoid_scores) {
    apply_sigmoid(node_.kernels, logits.data(), logits.size());
  } else {
    node_.kernels.softmax_terms(logits.data(), logits.size(), std::ranges::max(logits), 1, logits.data());
  }
  return std::accumulate(logits.begin(), logits.end(), 0.0F);
}

void Router::choose(size_t token) {
  const std::span scores(projection_.row(token), spec_.count);
  const float all = score(scores);
  float room[max_experts];
  const std::span merits(room, std::ranges::copy(scores, room).out);
  for (size_t i = 0; i < choice_bias_.size(); ++i) merits[i] += choice_bias_[i];
  const std::span chosen(&choices_[token * spec_.used], spec_.used);
  if (!std::isfinite(choice_bias_.empty() ? all : std::accumulate(merits.begin(), merits.end(), 0.0F))) {
    for (uint32_t i = 0; i < spec_.used; ++i) chosen[i] = {i, NAN};  // it must reach the logits
    return;
  }
  float sum = 0;
  for (Choice& choice : chosen) {
    const auto best = std::ranges::max_element(merits);  // the first of equals, so ties go to the lowest id
    const auto expert = static_cast<uint32_t>(best - merits.begin());
    choice = {expert, scores[expert]};
    sum += choice.weight;
    *best = -INFINITY;
  }
  if (spec_.sigmoid_scores) sum += 1e-6F;
  const float divisor = spec_.normalize ? sum : spec_.sigmoid_scores ? 1 : all;
  for (Choice& choice : chosen) {
    choice.weight = choice.weight / divisor * spec_.weight_scale;
    if (!expert_scales_.empty()) choice.weight *= expert_scales_[choice.expert];
  }
}

}  // namespace bramble
