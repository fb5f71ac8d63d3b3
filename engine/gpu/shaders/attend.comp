// Four queries of a KV head, one in each component of a vec4, over one segment. A thread first has a
// position, and then a channel. The groups are [fours of queries][segments][KV heads].
#version 460
#include "attention.glsl"
#include "kv_head.glsl"

layout(local_size_x = segment_positions) in;

const uint lanes = 16;

// A product's inputs: the queries, and then the softmax terms.
shared vec4 inputs[max_head_size];
shared uvec4 input_codes[max_head_size / 4];
shared vec4 input_scales[max_head_size / block_size];
shared vec4 by_lane[lanes];
shared bool is_wild;

uint thread;
Words head;

// Between barriers.
void prepare_inputs(uint blocks) {
  if (!is_q8) {
    for (uint i = thread; i < blocks * block_size; i += segment_positions) {
      [[unroll]] for (uint q = 0; q < 4; ++q) {
        if (!is_tame(inputs[i][q], least_tame_beside_half)) is_wild = true;
      }
    }
  } else if (thread < 4 * blocks) {
    const uint q = thread % 4;
    const uint first = thread / 4 * block_size;
    uint largest = 0;
    for (uint i = first; i < first + block_size; ++i) largest = max(largest, magnitude_of(inputs[i][q]));
    const Rounding rounding = rounding_for(largest);
    for (uint i = first; i < first + block_size; i += 4) {
      uint word = 0;
      [[unroll]] for (uint j = 0; j < 4; ++j) {
        word |= code_of(inputs[i + j][q], rounding.inverse) << 8 * j;
      }
      input_codes[i / 4][q] = word;
    }
    input_scales[thread / 4][q] = rounding.scale;
    if (!is_tame(rounding.scale, least_tame_beside_half)) is_wild = true;
  }
}

// One after the other, with the f16s of one lane of a strip, which starts at `place`.
vec4 multiply_halves(uint place, uint first, uint end) {
  const uint stride = 2 * strip_rows;
  vec4 sums = vec4(0);
  // A block's loads are in flight together. The cache has room for a whole one, but past the range it may
  // hold anything.
  for (uint done = first / block_size * block_size; done < end; done += block_size) {
    Words words = words_at(head, (place & ~3u) + done * stride);
    uint halves[block_size];
    [[unroll]] for (uint i = 0; i < block_size; ++i) { halves[i] = words.at[i * stride / 4]; }
    if (done < first || done + block_size > end) {
      [[unroll]] for (uint i = 0; i < block_size; ++i) {
        if (done + i - first >= end - first) halves[i] = 0;
      }
    }
    [[unroll]] for (uint i = 0; i < block_size; ++i) {
      sums = tame_fma(from_f16(halves[i] >> place % 4 * 8 & 0xFFFF), inputs[done + i], sums);
    }
  }
  if (!is_wild) return sums;
  sums = vec4(0);
  for (uint i = first; i < end; ++i)
    sums = fused(from_f16(load_half(head, place + i * stride)), inputs[i], sums);
  return sums;
}

// A block of inputs times the quads that lie `stride` bytes apart from `place` on.
vec4 add_block(uint block, uint place, uint stride, float scale, vec4 sums) {
  ivec4 dots = ivec4(0);
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
    const uint word = words_at(head, place).at[quad * stride / 4];
    [[unroll]] for (uint q = 0; q < 4; ++q) {
      dots[q] += packed_dot(word, input_codes[8 * block + quad][q], 0);
    }
  }
  if (is_wild) {
    [[dont_unroll]] for (uint q = 0; q < 4; ++q) {
      sums[q] = fused(dots[q], times(scale, input_scales[block][q]), sums[q]);
    }
  } else {
    [[unroll]] for (uint q = 0; q < 4; ++q) {
      sums[q] = tame_fma(dots[q], scale * input_scales[block][q], sums[q]);
    }
  }
  return sums;
}

vec4 score(uint slot) {
  if (!is_q8) return multiply_halves(key_place(slot, 0), 0, size);
  vec4 sums = vec4(0);
  for (uint block = 0; block < head_blocks(); ++block) {
    const float scale = from_f16(load_half(head, key_scale_place(slot, block)));
    sums = add_block(block, key_place(slot, block * block_size), line_bytes, scale, sums);
  }
  return sums;
}

// `first` and `end` count from the segment's start, which lies at `slot`.
vec4 weigh(uint slot, uint channel, uint first, uint end) {
  if (!is_q8) return multiply_halves(value_place(slot, channel), first, end);
  vec4 sums = vec4(0);
  for (uint block = first / block_size; block * block_size < end; ++block) {
    sums = add_block(block, value_place(slot + block * block_size, channel), 4 * strip_rows, 1, sums);
  }
  return sums;
}

// Here and in the next, every thread gives its position's values, and gets those of the segment.
vec4 largest_of(vec4 scores) {
  barrier();
  inputs[thread] = scores;
  barrier();
  if (thread < lanes) {
    for (uint i = thread + lanes; i < segment_positions; i += lanes) scores = max(scores, inputs[i]);
    by_lane[thread] = scores;
  }
  barrier();
  for (uint i = 0; i < lanes; ++i) scores = max(scores, by_lane[i]);
  return scores;
}

vec4 sum_of(vec4 terms) {
  barrier();
  inputs[thread] = terms;
  barrier();
  if (thread < lanes) {
    for (uint i = thread + lanes; i < segment_positions; i += lanes) terms += inputs[i];
    by_lane[thread] = terms;
  }
  barrier();
  vec4 fours[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    fours[i] = (by_lane[i] + by_lane[i + 8]) + (by_lane[i + 4] + by_lane[i + 12]);
  }
  return (fours[0] + fours[2]) + (fours[1] + fours[3]);
}

void main() {
  thread = gl_LocalInvocationIndex;
  head = head_in(cache, gl_WorkGroupID.z);
  const uint segment = first_segment + gl_WorkGroupID.y;
  const uint start = segment * segment_positions;
  // Token by token, and within a token head by head. Past the last, it is repeated.
  const uvec4 numbers = min(4 * gl_WorkGroupID.x + uvec4(0, 1, 2, 3), tokens * heads_per_kv_head - 1);
  const uvec4 own_tokens = numbers / heads_per_kv_head;
  const uvec4 own = own_tokens * heads + gl_WorkGroupID.z * heads_per_kv_head + numbers % heads_per_kv_head;
  const uvec2 seen =
      clamp(uvec2(seen_by(own_tokens.x).x, seen_by(own_tokens.w).y), start, start + segment_positions) -
      start;
  if (seen.x == seen.y) return;

  if (thread == 0) is_wild = false;
  for (uint i = thread; i < head_blocks() * block_size; i += segment_positions) {
    [[unroll]] for (uint q = 0; q < 4; ++q) { inputs[i][q] = i < size ? queries.at[own[q] * size + i] : 0; }
  }
  barrier();
  prepare_inputs(head_blocks());
  barrier();

  const uint slot = start % capacity;
  bvec4 sees;
  [[unroll]] for (uint q = 0; q < 4; ++q) {
    sees[q] = start + thread >= seen_by(own_tokens[q]).x && start + thread < seen_by(own_tokens[q]).y;
  }
  const vec4 scores =
      any(sees) ? mix(vec4(minus_infinity), score(slot + thread), sees) : vec4(minus_infinity);
  const vec4 largest = largest_of(scores);
  vec4 terms = vec4(0);
  [[dont_unroll]] for (uint q = 0; q < 4; ++q) {
    if (sees[q]) terms[q] = exp_of_negative(scores[q] - largest[q]);
  }
  const vec4 sums = sum_of(terms);
  if (is_q8 && any(sees)) {
    const float scale = uintBitsToFloat(head.at[value_scale_place(slot + thread) / 4]);
    [[dont_unroll]] for (uint q = 0; q < 4; ++q) { inputs[thread][q] = times(terms[q], scale); }
  }
  barrier();
  prepare_inputs(segment_positions / block_size);
  barrier();

  for (uint channel = thread; channel < size; channel += segment_positions) {
    const vec4 weighted = weigh(slot, channel, seen.x, seen.y);
    [[unroll]] for (uint q = 0; q < 4; ++q) {
      const uint part = part_of(own[q], segment);
      parts.at[part + 2 + channel] = weighted[q];
      if (channel > 0) continue;
      parts.at[part] = largest[q];
      parts.at[part + 1] = sums[q];
    }
  }
}
