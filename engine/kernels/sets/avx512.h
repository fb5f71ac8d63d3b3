// What the two AVX-512 sets share: 16 rows a vector.
#pragma once

#include <immintrin.h>

#include "engine/kernels/generic/make_set.h"

namespace bramble {
namespace {

// The unmasked forms of some intrinsics make GCC 12 warn of an uninitialised value (GCC bug 105593).
constexpr __mmask16 all_lanes = 0xFFFF;

struct Avx512Base : Lanes<16> {
  static constexpr size_t registers = 32;
  static constexpr size_t prefetch_distance = 4096;  // measured on a Zen 5
  static constexpr bool needs_unsigned_codes = true;
  static constexpr size_t float_tile_tokens = 8;

  static __m512i raw(Words words) { return bits_as<__m512i>(words); }
  static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  static Floats load_f16(const void* memory) {
    return _mm512_maskz_cvtph_ps(all_lanes, load_as<__m256i>(memory));
  }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(bits_as<Words>(_mm512_maskz_cvtepu16_epi32(all_lanes, load_as<__m256i>(memory)))
                           << 16);
  }
  static Ints load_int8(const void* memory) {
    return bits_as<Ints>(_mm512_maskz_cvtepi8_epi32(all_lanes, load_as<__m128i>(memory)));
  }
  // GCC 12 would move them one by one.
  static void store_low_bytes(int8_t* bytes, const Ints (&vectors)[2]) {
    store(bytes, _mm512_maskz_cvtepi32_epi8(all_lanes, bits_as<__m512i>(vectors[0])));
    store(bytes + lanes, _mm512_maskz_cvtepi32_epi8(all_lanes, bits_as<__m512i>(vectors[1])));
  }
  static Words look_up(const int8_t* values, Words codes) {
    const __m512i table = _mm512_maskz_broadcast_i32x4(all_lanes, load_as<__m128i>(values));
    return bits_as<Words>(_mm512_shuffle_epi8(table, raw(codes)));
  }
};

}  // namespace
}  // namespace bramble
