// Merges a query's segments in order, and applies any gate. The groups are [heads][tokens].
#version 460
#include "attention.glsl"

layout(local_size_x = 128) in;

void main() {
  const uint query = gl_WorkGroupID.y * heads + gl_WorkGroupID.x;
  const uvec2 seen = seen_by(gl_WorkGroupID.y);
  for (uint channel = gl_LocalInvocationIndex; channel < size; channel += gl_WorkGroupSize.x) {
    float largest = float_or(sinks, gl_WorkGroupID.x, minus_infinity, queries);
    float sum = 1;
    float result = 0;
    for (uint segment = seen.x / segment_positions; segment * segment_positions < seen.y; ++segment) {
      const uint part = part_of(query, segment);
      const float own_largest = parts.at[part];
      const bool part_leads = own_largest > largest;
      const float shrink = exp_of_negative(part_leads ? largest - own_largest : own_largest - largest);
      const vec2 weights = part_leads ? vec2(shrink, 1) : vec2(1, shrink);
      largest = part_leads ? own_largest : largest;
      sum = sum * weights.x + parts.at[part + 1] * weights.y;
      result = plus(times(result, weights.x), times(parts.at[part + 2 + channel], weights.y));
    }
    result = times(result, divide(1, sum));
    if (is_given(gates)) result = apply_gate(sigmoid, gates.at[2 * query * size + channel], result);
    results.at[query * size + channel] = result;
  }
}
