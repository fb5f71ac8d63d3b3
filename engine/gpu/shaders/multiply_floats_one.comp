// A float strip times one item. All threads load the next stretch of columns while one for each row adds up
// the last.
#version 460
#include "floats.glsl"

const uint threads = 256;
const uint turns = 4;  // loads of a thread in a stretch
const uint stretch = threads * turns / loads_per_column;
layout(local_size_x = threads) in;

shared uint staged_weights[4 * threads * turns];
shared float staged_inputs[threads];
shared bool is_wild;

uvec4 next_weights[turns];
float next_input;

void load_stretch(uint item, WideWords strip, uint first) {
  const uint thread = gl_LocalInvocationIndex;
  [[unroll]] for (uint turn = 0; turn < turns; ++turn) {
    const uint index = first * loads_per_column + turn * threads + thread;
    next_weights[turn] = load_weights(strip, min(index, columns * loads_per_column - 1));
  }
  next_input = load_input(item, min(first + thread, columns - 1));
}

void stage_stretch() {
  const uint thread = gl_LocalInvocationIndex;
  [[unroll]] for (uint turn = 0; turn < turns; ++turn) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      staged_weights[4 * (turn * threads + thread) + i] = next_weights[turn][i];
    }
    if (!are_tame(next_weights[turn])) is_wild = true;
  }
  staged_inputs[thread] = next_input;
  if (!is_tame_input(next_input)) is_wild = true;
}

float staged_weight(uint column, uint row) {
  return weight_in(staged_weights[column * (strip_rows / per_word) + row / per_word], row % per_word);
}

void main() {
  const uint item = gl_WorkGroupID.x;
  const uint thread = gl_LocalInvocationIndex;
  const uint row = gl_WorkGroupID.y * strip_rows + thread;
  const bool has_row = thread < strip_rows && row < rows;
  WideWords strip = WideWords(strip_of(item, gl_WorkGroupID.y * strip_rows));
  load_stretch(item, strip, 0);
  if (thread == 0) is_wild = false;
  float sum = 0;
  for (uint first = 0; first < columns; first += stretch) {
    barrier();
    stage_stretch();
    barrier();
    load_stretch(item, strip, first + stretch);
    const uint count = has_row ? min(stretch, columns - first) : 0;
    if (is_wild) {
      for (uint i = 0; i < count; ++i) sum = fused(staged_weight(i, thread), staged_inputs[i], sum);
    } else {
      for (uint done = 0; done < count; done += block_size) {
        [[unroll]] for (uint i = 0; i < block_size; ++i) {
          sum = tame_fma(staged_weight(done + i, thread), staged_inputs[done + i], sum);
        }
      }
    }
  }
  if (has_row) finish(item, row, sum);
}
