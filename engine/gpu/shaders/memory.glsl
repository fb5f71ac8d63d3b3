// Every shader starts with this. Arguments are push constants, and buffers are reached by address.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require

const uint block_size = 32;
const uint strip_rows = 32;
const uint panel_rows = 16;
const uint line_bytes = 64;

// As InputBlock in kernel_set.h, but with plain sums of the codes.
struct InputBlock {
  uvec4 codes[2];
  float scale;
  float value_sum;
  int sum;
  int first_half_sum;
};

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats {
  float at[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words {
  uint at[];
};
layout(buffer_reference, std430, buffer_reference_align = 8) buffer WordPairs {
  uvec2 at[];
};
layout(buffer_reference, std430, buffer_reference_align = 16) buffer WideWords {
  uvec4 at[];
};
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Blocks {
  InputBlock at[];
};

#define is_given(address) (uint64_t(address) != 0)

// For memory that may be none. Mesa 26's lavapipe does a load that is the same for all threads even in a
// branch that none takes. So this has no branch, and then reads `any`, which must be some memory.
uint word_or(uint64_t memory, uint index, uint otherwise, uint64_t any) {
  const uint word = Words(memory != 0 ? memory + 4 * index : any).at[0];
  return memory != 0 ? word : otherwise;
}

float float_or(Floats memory, uint index, float otherwise, Floats any) {
  return uintBitsToFloat(word_or(uint64_t(memory), index, floatBitsToUint(otherwise), uint64_t(any)));
}

// Not every device can load fewer than 32 bits. `offset` is in bytes.
uint load_half(Words memory, uint offset) {
  return memory.at[offset / 4] >> (offset % 4 * 8) & 0xFFFF;
}

// Loads from it at constant indices need no more arithmetic.
Words words_at(Words memory, uint offset) {
  return Words(uint64_t(memory) + offset);
}

uint divide_up(uint value, uint unit) {
  return (value + unit - 1) / unit;
}

// OpSDot, which this compiler lacks a name for. Format 0 is four signed bytes in a word.
spirv_instruction(capabilities = [ 6018, 6019 ], id = 4450) int packed_dot(uint a, uint b,
                                                                           spirv_literal int format);

int dot_bytes(uvec4 a, uvec4 b, int sum) {
  [[unroll]] for (uint i = 0; i < 4; ++i) { sum += packed_dot(a[i], b[i], 0); }
  return sum;
}
