// Divides the logits and caps them, as model/heads/logits.cpp does. The groups are [runs of a row][rows].
#version 460
#include "elementwise.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Arguments {
  Floats logits;  // [rows][count]
  uint count;
  float divisor;
  float cap;  // 0: none
};

void main() {
  if (gl_GlobalInvocationID.x >= count) return;
  const uint index = gl_WorkGroupID.y * count + gl_GlobalInvocationID.x;
  float logit = divide(logits.at[index], divisor);
  if (cap > 0) {
    const float x = times(logit, divide(2, cap));
    const float small = exp_of_minus_size(x);
    const float size = times(divide(1 - small, 1 + small), cap);
    logit = is_negative(x) ? negated(size) : size;
  }
  logits.at[index] = logit;
}
