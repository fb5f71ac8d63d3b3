// What the two 256-bit x86 sets share: 8 rows a vector.
#pragma once

#include <immintrin.h>

#include "engine/kernels/generic/make_set.h"

namespace bramble {
namespace {

struct Avx2Base : Lanes<8> {
  static constexpr size_t registers = 16;
  static constexpr bool prefers_streams = true;  // by a tenth on a Zen 3
  static constexpr bool needs_unsigned_codes = true;
  static constexpr size_t float_tile_tokens = 6;
  static constexpr size_t tile_tokens = 4;
  static consteval size_t tile_vectors(Layout /*layout*/, size_t tokens) { return tokens == 1 ? 4 : 2; }

  static __m256i raw(Words words) { return bits_as<__m256i>(words); }
  static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Floats load_f16(const void* memory) { return _mm256_cvtph_ps(load_as<__m128i>(memory)); }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_as<__m128i>(memory)), 16));
  }
  static Ints load_int8(const void* memory) {
    return bits_as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(memory)));
  }
  // GCC 12 would move them one by one.
  static void store_low_bytes(int8_t* bytes, const Ints (&vectors)[4]) {
    const auto low = [&](size_t v) { return bits_as<__m256i>(vectors[v] & 255); };
    const __m256i quads =
        _mm256_packus_epi16(_mm256_packus_epi32(low(0), low(1)), _mm256_packus_epi32(low(2), low(3)));
    store(bytes, _mm256_permutevar8x32_epi32(quads, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  static Words look_up(const int8_t* values, Words codes) {
    const __m256i table = _mm256_broadcastsi128_si256(load_as<__m128i>(values));
    return bits_as<Words>(_mm256_shuffle_epi8(table, raw(codes)));
  }
};

}  // namespace
}  // namespace bramble
