// Makes a matrix's input, as floats and as blocks. The groups are [blocks][rows].
#version 460
#include "elementwise.glsl"

layout(local_size_x = 32) in;
layout(push_constant) uniform Arguments {
  Floats source;   // [rows][columns]
  Floats weights;  // [columns] of a norm, or none
  Floats gated;    // [rows][gated_stride], of which the source has the gates; or none
  Floats values;
  Blocks blocks;
  uint gated_stride;
  uint gating;
};

shared uint magnitudes[block_size];
shared uint codes[block_size];

uvec4 packed_codes(uint first) {
  uvec4 words = uvec4(0);
  [[unroll]] for (uint i = 0; i < 16; ++i) { words[i / 4] |= codes[first + i] << (i % 4 * 8); }
  return words;
}

void main() {
  const uint lane = gl_LocalInvocationIndex;
  const uint row = gl_WorkGroupID.y;
  const uint column = gl_GlobalInvocationID.x;
  const uint block = row * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  float value = source.at[block * block_size + lane];
  if (is_given(weights)) value = times(value, weights.at[column]);
  if (is_given(gated)) value = apply_gate(gating, value, gated.at[row * gated_stride + column]);
  values.at[block * block_size + lane] = value;
  magnitudes[lane] = magnitude_of(value);
  barrier();

  uint largest = 0;
  for (uint i = 0; i < block_size; ++i) largest = max(largest, magnitudes[i]);
  const Rounding rounding = rounding_for(largest);
  codes[lane] = code_of(value, rounding.inverse);
  barrier();

  if (lane > 0) return;
  const uvec4 halves[2] = {packed_codes(0), packed_codes(16)};
  const int first_half_sum = dot_bytes(halves[0], uvec4(0x01010101), 0);
  const int sum = dot_bytes(halves[1], uvec4(0x01010101), first_half_sum);
  blocks.at[block] = InputBlock(halves, rounding.scale, times(rounding.scale, sum), sum, first_half_sum);
}
