// Four quantised strips times a tile of items. A thread unpacks the blocks of four rows, and passes eight
// items over them.
#version 460
#include "quantized.glsl"

const uint fours = 32;
const uint tile_rows = 4 * fours;
const uint own_items = 8;
const uint stretch = 8;  // blocks
layout(local_size_x = fours, local_size_y_id = 17) in;
const uint group_items = own_items * gl_WorkGroupSize.y;
const uint threads = fours * gl_WorkGroupSize.y;

// As vectors, since compilers read a shared struct a word or two at a time.
shared uvec4 staged[group_items][stretch][3];
shared bool has_wild_input;

void stage(uint index, uint item, InputBlock block) {
  const uvec4 rest =
      uvec4(floatBitsToUint(block.scale), block.sum, floatBitsToUint(block.value_sum), block.first_half_sum);
  staged[item][index] = uvec4[](block.codes[0], block.codes[1], rest);
  if (!is_tame(block)) has_wild_input = true;
}

InputBlock staged_block(uint index, uint item) {
  const uvec4 words[3] = staged[item][index];
  const vec2 floats = uintBitsToFloat(words[2].xz);
  return InputBlock(uvec4[](words[0], words[1]), floats.x, floats.y, int(words[2].y), int(words[2].w));
}

void main() {
  if (item_at(0) == no_item) return;
  const uint thread = gl_LocalInvocationIndex;
  const uint first_item = gl_LocalInvocationID.y * own_items;
  const uint row = gl_WorkGroupID.y * tile_rows + 4 * gl_LocalInvocationID.x;
  const bool has_work = row < rows && item_at(first_item) != no_item;
  const uint blocks = columns / block_size;
  const uint64_t panel = panel_of(item_at(0), min(row, rows - 1));
  const uint turns = own_items * stretch / fours;
  uint sources[turns];
  [[unroll]] for (uint turn = 0; turn < turns; ++turn) {
    const uint place = (turn * threads + thread) / stretch;
    sources[turn] = item_at(item_at(place) == no_item ? 0 : place) / items_per_input * blocks;
  }
  fill_table();
  if (thread == 0) has_wild_input = false;
  bool is_wild = false;
  vec4 sums[own_items];
  [[unroll]] for (uint t = 0; t < own_items; ++t)
    sums[t] = vec4(0);
  PackedBlocks next = load_blocks(panel, row, 0);
  for (uint first = 0; first < blocks; first += stretch) {
    InputBlock loaded[turns];
    [[unroll]] for (uint turn = 0; turn < turns; ++turn) {
      loaded[turn] = Blocks(inputs).at[sources[turn] + min(first + thread % stretch, blocks - 1)];
    }
    barrier();
    [[unroll]] for (uint turn = 0; turn < turns; ++turn) {
      stage(thread % stretch, (turn * threads + thread) / stretch, loaded[turn]);
    }
    barrier();
    const uint count = has_work ? min(stretch, blocks - first) : 0;
    [[dont_unroll]] for (uint i = 0; i < count; ++i) {
      WeightBlock four[4];
      [[unroll]] for (uint own = 0; own < 4; ++own) {
        four[own] = unpack(next, own);
        is_wild = is_wild || !is_tame(four[own]);
      }
      next = load_blocks(panel, row, min(first + i + 1, blocks - 1));
      [[unroll]] for (uint t = 0; t < own_items; ++t) {
        const InputBlock value = staged_block(i, first_item + t);
        [[unroll]] for (uint own = 0; own < 4; ++own) {
          sums[t][own] = add_tame_terms(block_terms(four[own], value, false), sums[t][own]);
        }
      }
    }
  }
  [[dont_unroll]] for (uint t = 0; t < own_items && has_work; ++t) {
    const uint item = item_at(first_item + t);
    if (item == no_item) break;
    [[dont_unroll]] for (uint own = 0; own < 4 && row + own < rows; ++own) {
      finish(item, row + own, is_wild || has_wild_input ? careful_product(item, row + own) : sums[0].x);
      sums[0] = sums[0].yzwx;
    }
    [[unroll]] for (uint i = 1; i < own_items; ++i)
      sums[i - 1] = sums[i];
  }
}
