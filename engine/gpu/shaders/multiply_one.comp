// A quantised panel times one item. A thread for each row would be too few to keep the memory busy. So all
// threads compute the blocks' terms, and then one for each row adds them in column order.
#version 460
#include "quantized.glsl"

const uint stretch = 64;  // blocks
layout(local_size_x = panel_rows / 4, local_size_y = stretch) in;

shared vec2 terms[stretch][panel_rows];
shared vec2 minimum_terms[has_minimum ? stretch : 1][panel_rows];
shared bool is_wild;

void main() {
  const uint item = gl_WorkGroupID.x;
  const uint thread = gl_LocalInvocationIndex;
  const uint four = 4 * gl_LocalInvocationID.x;
  const uint lane = gl_LocalInvocationID.y;
  const uint first_row = gl_WorkGroupID.y * panel_rows;
  const uint blocks = columns / block_size;
  const uint64_t panel = panel_of(item, first_row);
  PackedBlocks next = load_blocks(panel, four, min(lane, blocks - 1));
  InputBlock next_value = load_input(item, min(lane, blocks - 1));
  fill_table();
  if (thread == 0) is_wild = false;
  float sum = 0;
  for (uint first = 0; first < blocks; first += stretch) {
    const PackedBlocks own_blocks = next;
    const InputBlock value = next_value;
    if (first + stretch + lane < blocks) {
      next = load_blocks(panel, four, first + stretch + lane);
      next_value = load_input(item, first + stretch + lane);
    }
    barrier();
    bool all_tame = is_tame(value);
    [[unroll]] for (uint own = 0; own < 4; ++own) {
      const WeightBlock weight = unpack(own_blocks, own);
      const vec4 both = first + lane < blocks ? block_terms(weight, value, false) : vec4(0);
      terms[lane][four + own] = both.xy;
      if (has_minimum) minimum_terms[lane][four + own] = both.zw;
      all_tame = all_tame && is_tame(weight);
    }
    if (!all_tame) is_wild = true;
    barrier();
    const uint count = thread < panel_rows ? min(stretch, blocks - first) : 0;
    for (uint done = 0; done < count; done += 16) {
      [[unroll]] for (uint i = 0; i < 16; ++i) {
        sum = add_tame_terms(vec4(terms[done + i][thread], minimum_terms[has_minimum ? done + i : 0][thread]),
                             sum);
      }
    }
  }
  const uint row = first_row + thread;
  if (thread < panel_rows && row < rows) finish(item, row, is_wild ? careful_product(item, row) : sum);
}
