// The factor of an RMSNorm, summed in the order of model/norm.cpp: each block by halves, and then one block
// after the other. The groups are [parts of a row][rows].
#version 460
#include "arithmetic.glsl"

const uint lanes = 8;      // threads that share a block
const uint stretch = 128;  // blocks
const uint threads = 256;
layout(local_size_x = threads) in;
layout(push_constant) uniform Arguments {
  Floats source;   // [rows][parts][stride]
  Floats results;  // [rows][parts]
  uint size;
  uint stride;
  float epsilon;
};

shared float lane_sums[stretch * lanes];
shared float block_sums[stretch];
shared bool is_wild;

// Past the end, it is zero.
float value_at(uint first, uint column) {
  const float value = source.at[first + min(column, size - 1)];
  return column < size ? value : 0;
}

// For the rare row that is not tame. One thread does it all.
float careful_sum(uint first) {
  float sum = 0;
  for (uint column = 0; column < size; column += block_size) {
    [[dont_unroll]] for (uint i = 0; i < block_size; ++i) {
      lane_sums[i] = times(value_at(first, column + i), value_at(first, column + i));
    }
    [[dont_unroll]] for (uint span = block_size / 2; span > 0; span /= 2) {
      [[dont_unroll]] for (uint i = 0; i < span; ++i) {
        lane_sums[i] = plus(lane_sums[i], lane_sums[i + span]);
      }
    }
    sum = plus(sum, lane_sums[0]);
  }
  return sum;
}

void sum_lanes(uint first, uint done) {
  bool all_tame = true;
  [[unroll]] for (uint turn = 0; turn < stretch * lanes; turn += threads) {
    const uint place = turn + gl_LocalInvocationIndex;
    vec4 squares;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const float value = value_at(first, done + place / lanes * block_size + place % lanes + i * lanes);
      all_tame = is_tame(value) ? all_tame : false;
      squares[i] = value * value;
    }
    lane_sums[place] = (squares[0] + squares[2]) + (squares[1] + squares[3]);
  }
  if (!all_tame) is_wild = true;
}

float sum_block(uint block) {
  vec4 fours;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    fours[i] = lane_sums[block * lanes + i] + lane_sums[block * lanes + i + 4];
  }
  return (fours[0] + fours[2]) + (fours[1] + fours[3]);
}

void main() {
  const uint thread = gl_LocalInvocationIndex;
  const uint part = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  if (thread == 0) is_wild = false;
  float sum = 0;
  for (uint done = 0; done < size; done += stretch * block_size) {
    barrier();
    sum_lanes(part * stride, done);
    barrier();
    if (thread < stretch) block_sums[thread] = sum_block(thread);
    barrier();
    const uint blocks = thread == 0 ? min(stretch, divide_up(size - done, block_size)) : 0;
    for (uint first = 0; first < blocks; first += 32) {
      [[unroll]] for (uint i = 0; i < 32; ++i) { sum += block_sums[first + i]; }
    }
  }
  if (thread > 0) return;
  if (is_wild) sum = careful_sum(part * stride);
  results.at[part] = divide(1, square_root(plus(divide(sum, size), epsilon)));
}
