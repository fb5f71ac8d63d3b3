// Chooses and weights each token's experts. Every rank runs it whole.
#pragma once

#include "engine/model/blocks/projection.h"

namespace bramble {

class Router {
 public:
  struct Choice {
    uint32_t expert;
    float weight;
  };

  // The logits are multiplied by `logit_scale`.
  Router(const ExpertsSpec& spec, const BlockParts& parts, float logit_scale);

  void run(const Activation& input);
  // `index` is token * spec.used + 0, 1 and so on.
  Choice choice(size_t index) const { return choices_[index]; }
  float shared_weight(size_t token) const { return shared_weights_[token]; }

 private:
  float score(std::span<float> logits) const;
  void choose(size_t token);

  const ExpertsSpec spec_;
  const Node& node_;
  const float logit_scale_;
  Projection projection_;
  size_t shared_offset_ = 0;
  std::span<const float> bias_, choice_bias_, expert_scales_;  // empty where the model has none
  std::vector<Choice> choices_;
  std::vector<float> shared_weights_;
};

}  // namespace bramble
