// Applies each basic operation to three numbers, for the host to compare with its own results.
#version 460
#include "arithmetic.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Arguments {
  Floats operands;  // [cases][3]
  Floats results;   // [cases][6]
};

void main() {
  const uint i = gl_GlobalInvocationID.x;
  const float a = operands.at[3 * i], b = operands.at[3 * i + 1], c = operands.at[3 * i + 2];
  results.at[6 * i] = fused(a, b, c);
  results.at[6 * i + 1] = times(a, b);
  results.at[6 * i + 2] = plus(a, c);
  results.at[6 * i + 3] = divide(a, b);
  results.at[6 * i + 4] = square_root(uintBitsToFloat(magnitude_of(a)));
  results.at[6 * i + 5] = from_f16(floatBitsToUint(a) & 0xFFFF);
}
