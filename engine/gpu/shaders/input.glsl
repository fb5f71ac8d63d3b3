// Writes a matrix's input, as floats and as blocks. A thread has one value, and the groups are
// [runs of columns][rows].

const uint group_columns = 128;
layout(local_size_x = group_columns) in;

shared uint magnitudes[group_columns];
shared uint codes[group_columns];

uvec4 packed_codes(uint first) {
  uvec4 words = uvec4(0);
  [[unroll]] for (uint i = 0; i < 16; ++i) { words[i / 4] |= codes[first + i] << (i % 4 * 8); }
  return words;
}

// Threads past the last column repeat it, and write nothing.
uint own_column(uint columns) {
  return min(gl_GlobalInvocationID.x, columns - 1);
}

// All threads call it.
void write_input(float value, uint columns, Floats values, Blocks blocks) {
  const uint thread = gl_LocalInvocationIndex;
  const uint first = thread / block_size * block_size;
  const uint index = gl_WorkGroupID.y * columns + gl_GlobalInvocationID.x;
  const bool is_inside = gl_GlobalInvocationID.x < columns;
  if (is_inside) values.at[index] = value;
  magnitudes[thread] = magnitude_of(value);
  barrier();

  uint largest = 0;
  [[unroll]] for (uint i = 0; i < block_size; ++i) { largest = max(largest, magnitudes[first + i]); }
  const Rounding rounding = rounding_for(largest);
  codes[thread] = code_of(value, rounding.inverse);
  barrier();

  if (thread % block_size > 0 || !is_inside) return;
  const uvec4 halves[2] = {packed_codes(first), packed_codes(first + 16)};
  const int first_half_sum = dot_bytes(halves[0], uvec4(0x01010101), 0);
  const int sum = dot_bytes(halves[1], uvec4(0x01010101), first_half_sum);
  blocks.at[index / block_size] =
      InputBlock(halves, rounding.scale, times(rounding.scale, sum), sum, first_half_sum);
}
