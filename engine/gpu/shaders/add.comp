// results = (base + scale * (source * inverse_rms * weights)) * scalar. The groups are [strips][tokens].
#version 460
#include "arithmetic.glsl"

layout(local_size_x = strip_rows) in;
layout(push_constant) uniform Arguments {
  Floats source;       // [tokens][width]
  Floats inverse_rms;  // [tokens], or none
  Floats weights;      // [width], or none
  Floats base;         // or none
  Floats scalar;       // or none
  Floats results;
  float scale;
};

void main() {
  const uint column = gl_GlobalInvocationID.x;
  const uint token = gl_WorkGroupID.y;
  const uint index = token * gl_NumWorkGroups.x * strip_rows + column;
  float value = times(source.at[index], float_or(inverse_rms, token, 1, source));
  if (is_given(weights)) value = times(value, weights.at[column]);
  if (is_given(base)) value = plus(base.at[index], times(scale, value));
  results.at[index] = times(value, float_or(scalar, 0, 1, source));
}
