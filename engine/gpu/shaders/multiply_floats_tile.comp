// A float strip times a tile of items. All threads load a stretch of columns, and then each passes four items
// over one row of it.
#version 460
#include "floats.glsl"

const uint stretch = 128;  // columns; as many as threads
layout(local_size_x = strip_rows, local_size_y = tile_items / 4) in;

shared float staged_weights[stretch * strip_rows];
shared vec4 staged_inputs[stretch][tile_items / 4];
shared bool is_wild;

void stage_weights(WideWords strip, uint first, uint count) {
  for (uint index = gl_LocalInvocationIndex; index < count * loads_per_column; index += stretch) {
    const uvec4 words = load_weights(strip, first * loads_per_column + index);
    [[unroll]] for (uint i = 0; i < 4 * per_word; ++i) {
      staged_weights[4 * per_word * index + i] = weight_in(words[i / per_word], i % per_word);
    }
    if (!are_tame(words)) is_wild = true;
  }
}

void stage_inputs(uint column) {
  for (uint t = 0; t < tile_items && item_at(t & ~3u) != no_item; ++t) {
    const uint item = item_at(t);
    const float value = item == no_item ? 0 : load_input(item, column);
    staged_inputs[column % stretch][t / 4][t % 4] = value;
    if (!is_tame_input(value)) is_wild = true;
  }
}

void main() {
  if (item_at(0) == no_item) return;
  const uint thread = gl_LocalInvocationIndex;
  const uint own = gl_LocalInvocationID.x;
  const uint lane = gl_LocalInvocationID.y;
  const uint row = gl_WorkGroupID.y * strip_rows + own;
  const bool has_work = row < rows && item_at(4 * lane) != no_item;
  WideWords strip = WideWords(strip_of(item_at(0), row));
  if (thread == 0) is_wild = false;
  vec4 sums = vec4(0);
  for (uint first = 0; first < columns; first += stretch) {
    const uint count = min(stretch, columns - first);
    barrier();
    stage_weights(strip, first, count);
    if (thread < count) stage_inputs(first + thread);
    barrier();
    if (has_work && is_wild) {
      for (uint i = 0; i < count; ++i) {
        sums = fused(staged_weights[i * strip_rows + own], staged_inputs[i][lane], sums);
      }
    } else if (has_work) {
      for (uint i = 0; i < count; i += 4) {
        [[unroll]] for (uint j = 0; j < 4; ++j) {
          sums = tame_fma(staged_weights[(i + j) * strip_rows + own], staged_inputs[i + j][lane], sums);
        }
      }
    }
  }
  [[dont_unroll]] for (uint t = 0; t < 4 && has_work; ++t) {
    if (item_at(4 * lane + t) != no_item) finish(item_at(4 * lane + t), row, sums[t]);
  }
}
