// Two quantised strips times a tile of items. A thread unpacks one row's blocks, and passes half the tile
// over them.
#version 460
#include "quantized.glsl"

const uint tile_rows = 64;
const uint own_items = tile_items / 2;
const uint stretch = 8;  // blocks; a thread loads one for one item
layout(local_size_x = tile_rows, local_size_y = 2) in;

// As vectors, since compilers read a shared struct a word or two at a time.
shared uvec4 staged[stretch][tile_items][3];
shared bool has_wild_input;

void stage(uint index, uint item, InputBlock block) {
  const uvec4 rest =
      uvec4(floatBitsToUint(vec2(block.scale, block.value_sum)), block.sum, block.first_half_sum);
  staged[index][item] = uvec4[](block.codes[0], block.codes[1], rest);
  if (!is_tame(block)) has_wild_input = true;
}

InputBlock staged_block(uint index, uint item) {
  const uvec4 words[3] = staged[index][item];
  const vec2 floats = uintBitsToFloat(words[2].xy);
  return InputBlock(uvec4[](words[0], words[1]), floats.x, floats.y, int(words[2].z), int(words[2].w));
}

void main() {
  if (item_at(0) == no_item) return;
  const uint thread = gl_LocalInvocationIndex;
  const uint first_item = gl_LocalInvocationID.y * own_items;
  const uint row = gl_WorkGroupID.y * tile_rows + gl_LocalInvocationID.x;
  const bool has_work = row < rows && item_at(first_item) != no_item;
  const uint blocks = columns / block_size;
  Words panel = panel_of(item_at(0), row);
  // The gaps of a tile repeat its first item.
  const uint loaded_item = item_at(item_at(thread / stretch) == no_item ? 0 : thread / stretch);
  fill_table();
  if (thread == 0) has_wild_input = false;
  bool is_wild = false;
  vec4 sums[own_items / 4] = {vec4(0), vec4(0)};
  for (uint first = 0; first < blocks; first += stretch) {
    barrier();
    stage(thread % stretch, thread / stretch,
          load_input(loaded_item, min(first + thread % stretch, blocks - 1)));
    barrier();
    const uint count = has_work ? min(stretch, blocks - first) : 0;
    for (uint i = 0; i < count; ++i) {
      const WeightBlock weight = load_block(panel, row, first + i);
      is_wild = is_wild || !is_tame(weight);
      [[unroll]] for (uint t = 0; t < own_items; ++t) {
        const vec4 terms = block_terms(weight, staged_block(i, first_item + t), false);
        sums[t / 4][t % 4] = add_tame_terms(terms, sums[t / 4][t % 4]);
      }
    }
  }
  [[dont_unroll]] for (uint t = 0; t < own_items && has_work; ++t) {
    const uint item = item_at(first_item + t);
    if (item == no_item) break;
    finish(item, row,
           is_wild || has_wild_input ? careful_product(item, row) : (t < 4 ? sums[0] : sums[1])[t % 4]);
  }
}
