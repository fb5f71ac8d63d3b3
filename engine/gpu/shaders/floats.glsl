// Reads the float strips of kernels/layout.h, 16 bytes at a time.
#include "product.glsl"

// As in weight_type.h.
const uint f32 = 0, f16 = 1;
layout(constant_id = 3) const uint type = f32;
const uint per_word = type == f32 ? 1 : 2;
const uint loads_per_column = strip_rows / 4 / per_word;

// `index` counts loads, as if the columns lay in order.
uvec4 load_weights(WideWords strip, uint index) {
  const uint column = index / loads_per_column;
  return strip.at[(column % 2 * (columns / 2) + column / 2) * loads_per_column + index % loads_per_column];
}

float weight_in(uint word, uint part) {
  if (type == f32) return uintBitsToFloat(word);
  return type == f16 ? from_f16(word >> 16 * part & 0xFFFF) : uintBitsToFloat(word >> 16 * part << 16);
}

bool are_tame(uvec4 words) {
  bool all_tame = true;
  [[unroll]] for (uint i = 0; i < 4 * per_word; ++i) {
    all_tame = all_tame && (type == f16 || is_tame(weight_in(words[i / per_word], i % per_word)));
  }
  return all_tame;
}

bool is_tame_input(float value) {
  return is_tame(value, type == f16 ? least_tame_beside_half : least_tame);
}

float load_input(uint item, uint column) {
  return Floats(inputs).at[item / items_per_input * columns + column];
}
