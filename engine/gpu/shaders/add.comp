// results = (base + scale * (source * inverse_rms * weights)) * scalar. The groups are [strips][tokens].
#version 460
#include "arithmetic.glsl"

layout(local_size_x = strip_rows) in;
layout(push_constant) uniform Arguments {
  Floats source;       // [tokens][width]
  Floats inverse_rms;  // [tokens], or none
  Floats weights;      // [width], given with the above
  Floats base;         // or none
  Floats scalar;       // or none
  Floats results;
  float scale;
};

void main() {
  const uint column = gl_GlobalInvocationID.x;
  const uint token = gl_WorkGroupID.y;
  const uint index = token * gl_NumWorkGroups.x * strip_rows + column;
  float value = source.at[index];
  if (is_given(inverse_rms)) value = times(times(value, inverse_rms.at[token]), weights.at[column]);
  if (is_given(base)) value = plus(base.at[index], times(scale, value));
  results.at[index] = is_given(scalar) ? times(value, scalar.at[0]) : value;
}
