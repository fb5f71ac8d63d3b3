// What the two halves of kernels/generic/attention.h share: each segment on its own, and their merging.
#include "elementwise.glsl"

const uint segment_positions = 256;
#define minus_infinity uintBitsToFloat(sign_bit | infinity_bits)

layout(push_constant) uniform Arguments {
  uint64_t cache;
  Floats queries;  // [tokens][heads][size]
  Floats parts;    // [tokens][heads][segments]: the largest score, the sum of the terms, and [size]
  Floats sinks;    // [heads], or none
  Floats gates;    // [tokens][heads][2 * size], of which the first halves are the gates; or none
  Floats results;  // [tokens][heads][size]
  Blocks result_blocks;
  uint size;
  uint capacity;
  uint heads;
  uint heads_per_kv_head;
  uint tokens;
  uint position;  // of the first token
  uint window;
  uint skips_first;
  uint first_segment;
  uint segments;
};

// The first position that a token sees, and the end.
uvec2 seen_by(uint token) {
  const uint end = position + token + 1;
  return uvec2(max(window > 0 ? end - min(end, window) : 0, end > 1 ? skips_first : 0), end);
}

uint part_of(uint query, uint segment) {
  return (query * segments + segment - first_segment) * (size + 2);
}
