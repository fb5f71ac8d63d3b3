// Prepares a key and a value, and rounds them into the cache as model/state/kv_format.cpp does.
#version 460
#include "elementwise.glsl"
#include "rotation.glsl"

const uint threads = 128;
layout(local_size_x = threads) in;
layout(push_constant) uniform Arguments {
  Rotation keys;
  Floats values;             // [tokens][heads][size]
  Floats value_inverse_rms;  // [tokens][heads], or none
  uint64_t cache;
  uint size;
  uint capacity;
  uint position;  // of the first token
};

#include "kv_head.glsl"

const uint half_nan = 0x7E00;
const uint of_value = 16;
shared vec2 channels[max_head_size];  // of the key and of the value
shared uint largest[of_value + 1];    // magnitudes: of each block of the key, and of the whole value

uint to_f16(float value) {
  const uint magnitude = magnitude_of(value);
  const uint normal = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  const uint subnormal = floatBitsToUint(uintBitsToFloat(magnitude) + 0.5) - 0x3F000000;
  return sign_of(value) >> 16 |
         (is_nan(value) ? half_nan : min(magnitude < 0x38800000 ? subnormal : normal, 0x7BFF));
}

// Other threads write the rest of the word.
void store(Words head, uint place, uint mask, uint field) {
  atomicAnd(head.at[place / 4], ~(mask << place % 4 * 8));
  atomicOr(head.at[place / 4], field << place % 4 * 8);
}

void store_f16(Words head, uint slot, uint i, float key, float value) {
  const bool is_broken = largest[of_value] > infinity_bits;
  store(head, key_place(slot, i), 0xFFFF, is_broken && i == 0 ? half_nan : to_f16(key));
  store(head, value_place(slot, i), 0xFFFF, is_broken ? 0 : to_f16(value));
}

void store_q8(Words head, uint slot, uint i, float key, float value) {
  const bool is_key_broken = largest[i / block_size] >= infinity_bits;
  const bool is_value_broken = largest[of_value] >= infinity_bits;
  const Rounding of_key = rounding_for(largest[i / block_size]);
  const Rounding of_all = rounding_for(is_value_broken ? 0 : largest[of_value]);
  store(head, key_place(slot, i), 0xFF, is_key_broken ? 0 : code_of(key, of_key.inverse));
  store(head, value_place(slot, i), 0xFF, is_value_broken ? 0 : code_of(value, of_all.inverse));
  if (i % block_size == 0) {
    const bool is_broken = is_key_broken || is_value_broken && i == 0;
    store(head, key_scale_place(slot, i / block_size), 0xFFFF, is_broken ? half_nan : to_f16(of_key.scale));
  }
  if (i == 0) head.at[value_scale_place(slot) / 4] = floatBitsToUint(of_all.scale);
}

void main() {
  const uint thread = gl_LocalInvocationIndex;
  const float inverse_rms = float_or(value_inverse_rms, own_head(), 1, values);
  if (thread <= of_value) largest[thread] = 0;
  barrier();
  for (uint i = thread; i < size; i += threads) {
    const float value = values.at[own_head() * size + i];
    channels[i] = vec2(rotated(keys, i), times(value, inverse_rms));
    if (is_q8) atomicMax(largest[i / block_size], magnitude_of(channels[i].x));
    atomicMax(largest[of_value], magnitude_of(channels[i].y));
  }
  barrier();
  Words head = head_in(cache, gl_WorkGroupID.x);
  const uint slot = (position + gl_WorkGroupID.y) % capacity;
  for (uint i = thread; i < (is_q8 ? head_blocks() * block_size : size); i += threads) {
    const float key = i < size ? channels[i].x : 0;
    const float value = i < size ? channels[i].y : 0;
    if (is_q8) {
      store_q8(head, slot, i, key, value);
    } else {
      store_f16(head, slot, i, key, value);
    }
  }
}
