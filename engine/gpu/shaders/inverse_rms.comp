// The factor of an RMSNorm, summed in the order of model/norm.cpp. The groups are [parts of a row][rows].
#version 460
#include "arithmetic.glsl"

const uint threads = 128;
layout(local_size_x = threads) in;
layout(push_constant) uniform Arguments {
  Floats source;   // [rows][parts][stride]
  Floats results;  // [rows][parts]
  uint size;
  uint stride;
  float epsilon;
};

shared float squares[block_size][threads];

// A thread has one block.
void sum_block(uint first, uint count, uint thread) {
  [[dont_unroll]] for (uint i = 0; i < block_size; ++i) {
    const float value = i < count ? source.at[first + i] : 0;
    squares[i][thread] = times(value, value);
  }
  [[dont_unroll]] for (uint span = block_size / 2; span > 0; span /= 2) {
    [[dont_unroll]] for (uint i = 0; i < span; ++i) {
      squares[i][thread] = plus(squares[i][thread], squares[i + span][thread]);
    }
  }
}

void main() {
  const uint thread = gl_LocalInvocationIndex;
  const uint part = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  float sum = 0;
  for (uint done = 0; done < size; done += threads * block_size) {
    const uint column = done + thread * block_size;
    if (column < size) sum_block(part * stride + column, size - column, thread);
    barrier();
    const uint blocks = thread == 0 ? min(threads, divide_up(size - done, block_size)) : 0;
    for (uint i = 0; i < blocks; ++i) sum = plus(sum, squares[0][i]);
    barrier();
  }
  if (thread == 0) results.at[part] = divide(1, square_root(plus(divide(sum, size), epsilon)));
}
