// A quantised panel times one item. A thread for each row would be too few to keep the memory busy. So all
// threads compute the blocks' terms, and then one for each row adds them in column order.
#version 460
#include "quantized.glsl"

const uint lanes = 16;
const uint stretch = 64;  // blocks
layout(local_size_x = panel_rows, local_size_y = lanes) in;

shared vec2 terms[stretch][panel_rows];
shared vec2 minimum_terms[has_minimum ? stretch : 1][panel_rows];
shared bool is_wild[panel_rows];

void main() {
  const uint item = gl_WorkGroupID.x;
  const uint own = gl_LocalInvocationID.x;
  const uint lane = gl_LocalInvocationID.y;
  const uint row = gl_WorkGroupID.y * panel_rows + own;
  const uint blocks = columns / block_size;
  Words panel = panel_of(item, row);
  fill_table();
  if (lane == 0) is_wild[own] = false;
  float sum = 0;
  for (uint first = 0; first < blocks; first += stretch) {
    barrier();
    // With no branch between them, all the loads are in flight together.
    bool all_tame = true;
    [[unroll]] for (uint turn = 0; turn < stretch; turn += lanes) {
      const uint index = min(first + turn + lane, blocks - 1);
      const WeightBlock weight = load_block(panel, row, index);
      const InputBlock value = load_input(item, index);
      const vec4 both = block_terms(weight, value, false);
      terms[turn + lane][own] = both.xy;
      if (has_minimum) minimum_terms[turn + lane][own] = both.zw;
      all_tame = all_tame && is_tame(weight) && is_tame(value);
    }
    if (!all_tame) is_wild[own] = true;
    barrier();
    const uint count = lane == 0 ? min(stretch, blocks - first) : 0;
    for (uint i = 0; i < count; ++i) {
      sum = add_tame_terms(vec4(terms[i][own], minimum_terms[has_minimum ? i : 0][own]), sum);
    }
  }
  if (lane == 0 && row < rows) finish(item, row, is_wild[own] ? careful_product(item, row) : sum);
}
