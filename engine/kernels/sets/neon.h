// What the two Arm sets share: 4 rows a vector.
#pragma once

#include <arm_neon.h>

#include "engine/kernels/generic/make_set.h"

namespace bramble {
namespace {

struct NeonBase : Lanes<4> {
  static constexpr size_t registers = 32;
  static constexpr size_t float_tile_tokens = 4;

  static Floats fma(Floats a, Floats b, Floats c) {
    return bits_as<Floats>(
        vfmaq_f32(bits_as<float32x4_t>(c), bits_as<float32x4_t>(a), bits_as<float32x4_t>(b)));
  }
  static Floats load_f16(const void* memory) {
    return bits_as<Floats>(vcvt_f32_f16(vreinterpret_f16_u16(load_as<uint16x4_t>(memory))));
  }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(vshll_n_u16(load_as<uint16x4_t>(memory), 16));
  }
  static Ints load_int8(const void* memory) {
    const int8x8_t bytes = vreinterpret_s8_u32(vdup_n_u32(load_as<uint32_t>(memory)));
    return bits_as<Ints>(vmovl_s16(vget_low_s16(vmovl_s8(bytes))));
  }
  static Words high_nibbles(Words bytes) { return bits_as<Words>(vshrq_n_u8(bits_as<uint8x16_t>(bytes), 4)); }
  static Words look_up(Words codes) {
    return bits_as<Words>(vqtbl1q_s8(load_as<int8x16_t>(nonlinear_values), bits_as<uint8x16_t>(codes)));
  }
};

}  // namespace
}  // namespace bramble
