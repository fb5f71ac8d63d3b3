// A token's experts' weighted outputs, in id order, and then the shared one's. The groups are
// [strips][tokens].
#version 460
#include "elementwise.glsl"

layout(local_size_x = strip_rows) in;
layout(push_constant) uniform Arguments {
  Floats parts;          // [tokens][used][width]
  Floats weights;        // [tokens][used]
  Floats shared_parts;   // [tokens][width], or none
  Floats shared_logits;  // [tokens]
  Floats results;        // [tokens][width]
  uint used;
};

void main() {
  const uint width = gl_NumWorkGroups.x * strip_rows;
  const uint column = gl_GlobalInvocationID.x;
  const uint token = gl_WorkGroupID.y;
  float sum = 0;
  for (uint item = token * used; item < (token + 1) * used; ++item) {
    sum = plus(sum, times(weights.at[item], parts.at[item * width + column]));
  }
  if (is_given(shared_parts)) {
    sum =
        plus(sum, times(times_sigmoid(1, shared_logits.at[token]), shared_parts.at[token * width + column]));
  }
  results.at[token * width + column] = sum;
}
