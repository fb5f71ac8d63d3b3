// A head's own RMSNorm, its scale and RoPE, as in model/blocks/. The groups are [heads][tokens].
#version 460
#include "arithmetic.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Arguments {
  Floats source;       // [tokens][heads][stride]
  Floats inverse_rms;  // [tokens][heads], or none
  Floats weights;      // [size], or none
  Floats scales;       // [tokens], in place of `scale`; or none
  Floats cosines;      // [tokens][pairs]
  Floats sines;
  Floats results;  // [tokens][heads][size]
  uint size;
  uint stride;
  uint pairs;
  uint are_pairs_adjacent;
  float scale;
};

// `i` is in the order of the results.
float prepared(uint token, uint head, uint i) {
  if (are_pairs_adjacent != 0) i = i % (size / 2) * 2 + i / (size / 2);
  float value = source.at[head * stride + i];
  value = times(value, float_or(inverse_rms, head, 1, source));
  if (is_given(weights)) value = times(value, weights.at[i]);
  return times(value, float_or(scales, token, scale, source));
}

void main() {
  const uint token = gl_WorkGroupID.y;
  const uint head = token * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  for (uint i = gl_LocalInvocationIndex; i < size; i += gl_WorkGroupSize.x) {
    float value = prepared(token, head, i);
    if (i < 2 * pairs) {
      const uint turn = token * pairs + i % pairs;
      const float across = times(prepared(token, head, (i + pairs) % (2 * pairs)), sines.at[turn]);
      value = plus(times(value, cosines.at[turn]), i < pairs ? negated(across) : across);
    }
    results.at[head * size + i] = value;
  }
}
