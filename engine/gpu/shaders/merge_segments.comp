// Merges each query's segments in order, applies any gate, and makes the next matrix's input of that.
#version 460
#include "attention.glsl"
#include "input.glsl"

// The largest score, the sum of the terms, and one channel.
vec3 load_part(uint query, uint segment, uint channel) {
  const uint part = part_of(query, segment);
  return vec3(parts.at[part], parts.at[part + 1], parts.at[part + 2 + channel]);
}

void main() {
  const uint column = own_column(heads * size);
  const uint query = gl_WorkGroupID.y * heads + column / size;
  const uint channel = column % size;
  const uvec2 seen = seen_by(gl_WorkGroupID.y);
  const uint last_segment = (seen.y - 1) / segment_positions;
  float largest = float_or(sinks, column / size, minus_infinity, queries);
  float sum = 1;
  float result = 0;
  vec3 next = load_part(query, seen.x / segment_positions, channel);
  for (uint segment = seen.x / segment_positions; segment <= last_segment; ++segment) {
    const vec3 part = next;
    next = load_part(query, min(segment + 1, last_segment), channel);
    const bool part_leads = part.x > largest;
    const float shrink = exp_of_negative(part_leads ? largest - part.x : part.x - largest);
    const vec2 weights = part_leads ? vec2(shrink, 1) : vec2(1, shrink);
    largest = part_leads ? part.x : largest;
    sum = sum * weights.x + part.y * weights.y;
    result = plus(times(result, weights.x), times(part.z, weights.y));
  }
  result = times(result, divide(1, sum));
  if (is_given(gates)) result = apply_gate(sigmoid, gates.at[2 * query * size + channel], result);
  write_input(result, heads * size, results, result_blocks);
}
