// What the two Arm sets share: 4 rows a vector.
#pragma once

#include <arm_neon.h>

#include "engine/kernels/generic/make_set.h"

namespace bramble {
namespace {

struct NeonBase : Lanes<4> {
  static constexpr size_t registers = 32;
  static constexpr size_t float_tile_tokens = 12;
  static constexpr bool joins_nibbles = true;

  static Floats fma(Floats a, Floats b, Floats c) {
    return bits_as<Floats>(
        vfmaq_f32(bits_as<float32x4_t>(c), bits_as<float32x4_t>(a), bits_as<float32x4_t>(b)));
  }
  // Given the intrinsics, GCC spends a vector instruction on spreading the factor over the lanes.
  static Floats fma_by_lane(Floats a, float b, Floats c) {
    asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(a), "w"(b));
    return c;
  }
  static Floats times(Floats values, float factor) {
    Floats product;
    asm("fmul %0.4s, %1.4s, %2.s[0]" : "=w"(product) : "w"(values), "w"(factor));
    return product;
  }
  static Floats load_f16(const void* memory) {
    return bits_as<Floats>(vcvt_f32_f16(vreinterpret_f16_u16(load_as<uint16x4_t>(memory))));
  }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(vshll_n_u16(load_as<uint16x4_t>(memory), 16));
  }
  static Ints load_int8(const void* memory) {
    // Reads only four bytes, and fills no other lanes first, as the intrinsics would.
    int16x4_t shorts;
    asm("sxtl %0.8h, %1.8b" : "=w"(shorts) : "w"(load_as<float>(memory)));
    return bits_as<Ints>(vmovl_s16(shorts));
  }
  static void store_low_bytes(int8_t* bytes, const Ints (&vectors)[8]) {
    const auto shorts = [&](size_t v) {
      return bits_as<int8x16_t>(
          vuzp1q_s16(bits_as<int16x8_t>(vectors[v]), bits_as<int16x8_t>(vectors[v + 1])));
    };
    vst1q_s8(bytes, vuzp1q_s8(shorts(0), shorts(2)));
    vst1q_s8(bytes + 16, vuzp1q_s8(shorts(4), shorts(6)));
  }
  static Words high_nibbles(Words bytes) { return bits_as<Words>(vshrq_n_u8(bits_as<uint8x16_t>(bytes), 4)); }
  // In each byte, nibble `Low` of `lows` under nibble `High` of `highs`.
  template <int Low, int High>
  static Words join_nibbles(Words lows, Words highs) {
    const auto low = bits_as<uint8x16_t>(lows);
    const auto high = bits_as<uint8x16_t>(highs);
    if constexpr (High == 0) return bits_as<Words>(vsliq_n_u8(Low == 0 ? low : vshrq_n_u8(low, 4), high, 4));
    return bits_as<Words>(Low == 0 ? vbslq_u8(vdupq_n_u8(15), low, high) : vsriq_n_u8(high, low, 4));
  }
  static Words look_up(const int8_t* values, Words codes) {
    return bits_as<Words>(vqtbl1q_s8(load_as<int8x16_t>(values), bits_as<uint8x16_t>(codes)));
  }
};

}  // namespace
}  // namespace bramble
