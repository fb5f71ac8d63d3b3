// A float strip times a tile of items. All threads load a stretch of columns, and then each passes four items
// over one row of it.
#version 460
#include "product.glsl"

// As in weight_type.h.
const uint f32 = 0, f16 = 1;
layout(constant_id = 3) const uint type = f32;

const uint stretch = 128;  // columns; as many as threads
layout(local_size_x = strip_rows, local_size_y = tile_items / 4) in;

shared float staged_weights[stretch * strip_rows];
shared vec4 staged_inputs[stretch][tile_items / 4];
shared bool is_wild;

void stage_weight(uint index, float weight) {
  staged_weights[index] = weight;
  if (type != f16 && !is_tame(weight)) is_wild = true;
}

void stage_weights(WideWords strip, uint first, uint count) {
  const uint per_load = type == f32 ? 4 : 8;
  for (uint i = gl_LocalInvocationIndex * per_load; i < count * strip_rows; i += stretch * per_load) {
    const uint column = first + i / strip_rows;
    const uint place = column % 2 * (columns / 2) + column / 2;
    const uvec4 words = strip.at[(place * strip_rows + i % strip_rows) / per_load];
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      if (type == f32) {
        stage_weight(i + j, uintBitsToFloat(words[j]));
      } else {
        stage_weight(i + 2 * j, type == f16 ? from_f16(words[j] & 0xFFFF) : uintBitsToFloat(words[j] << 16));
        stage_weight(i + 2 * j + 1,
                     type == f16 ? from_f16(words[j] >> 16) : uintBitsToFloat(words[j] & ~0xFFFFu));
      }
    }
  }
}

void stage_inputs(uint column) {
  for (uint t = 0; t < tile_items && item_at(t & ~3u) != no_item; ++t) {
    const uint item = item_at(t);
    const float value = item == no_item ? 0 : Floats(inputs).at[item / items_per_input * columns + column];
    staged_inputs[column % stretch][t / 4][t % 4] = value;
    if (!is_tame(value, type == f16 ? least_tame_beside_half : least_tame)) is_wild = true;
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
