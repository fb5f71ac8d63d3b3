// Prepares the queries.
#version 460
#include "arithmetic.glsl"
#include "rotation.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
  Rotation queries;
  Floats results;  // [tokens][heads][size]
};

void main() {
  for (uint i = gl_LocalInvocationIndex; i < queries.size; i += gl_WorkGroupSize.x) {
    results.at[own_head() * queries.size + i] = rotated(queries, i);
  }
}
