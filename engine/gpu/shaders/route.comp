// Chooses a token's experts as model/blocks/router.cpp does, and lists them by id. A group has one token.
#version 460
#include "elementwise.glsl"

const uint threads = 128;
layout(local_size_x = threads) in;
layout(push_constant) uniform Arguments {
  Floats logits;  // [tokens][count]
  Floats biases;  // these three are [count], or none
  Floats choice_biases;
  Floats expert_scales;
  Words choices;  // [tokens][used]
  Floats weights;
  uint count;
  uint used;
  uint has_sigmoid_scores;
  uint normalizes;
  float logit_scale;
  float weight_scale;
};

const uint max_experts = 1024;
shared float scores[max_experts];
shared float merits[max_experts];
shared uint best[threads];  // first
shared bool is_broken;

// Orders as the floats do.
int order_of(float x) {
  return sign_of(x) != 0 ? -int(magnitude_of(x)) : int(magnitude_of(x));
}

// Leaves the logits in `merits`.
void read_logits(uint token) {
  for (uint i = gl_LocalInvocationIndex; i < count; i += threads) {
    const float logit = times(logits.at[token * count + i], logit_scale);
    merits[i] = is_given(biases) ? plus(logit, biases.at[i]) : logit;
  }
}

void score() {
  float largest = merits[0];
  for (uint i = 1; i < count; ++i) largest = max(largest, merits[i]);
  barrier();
  for (uint i = gl_LocalInvocationIndex; i < count; i += threads) {
    scores[i] = has_sigmoid_scores != 0 ? times_sigmoid(1, merits[i]) : exp_of_negative(merits[i] - largest);
    merits[i] = is_given(choice_biases) ? plus(scores[i], choice_biases.at[i]) : scores[i];
    if (!is_finite(merits[i])) is_broken = true;
  }
}

void rank() {
  for (uint i = gl_LocalInvocationIndex; i < count; i += threads) {
    const int own = order_of(merits[i]);
    uint better = 0;
    for (uint other = 0; other < count; ++other) {
      better += order_of(merits[other]) + int(other < i) > own ? 1 : 0;
    }
    if (is_broken) better = i;
    if (better < used) best[better] = i;
  }
}

void main() {
  const uint thread = gl_LocalInvocationIndex;
  const uint token = gl_WorkGroupID.x;
  if (thread == 0) is_broken = false;
  read_logits(token);
  barrier();
  score();
  barrier();
  rank();
  barrier();
  if (thread >= used) return;

  const uint expert = best[thread];
  uint place = token * used;
  for (uint i = 0; i < used; ++i) place += best[i] < expert ? 1 : 0;
  float divisor = 0;
  if (normalizes != 0) {
    for (uint i = 0; i < used; ++i) divisor += scores[best[i]];
    if (has_sigmoid_scores != 0) divisor += 1e-6;
  } else if (has_sigmoid_scores != 0) {
    divisor = 1;
  } else {
    for (uint i = 0; i < count; ++i) divisor += scores[i];
  }
  float weight = times(divide(scores[expert], divisor), weight_scale);
  if (is_given(expert_scales)) weight = times(weight, expert_scales.at[expert]);
  choices.at[place] = expert;
  weights.at[place] = is_broken ? uintBitsToFloat(0x7FC00000) : weight;
}
