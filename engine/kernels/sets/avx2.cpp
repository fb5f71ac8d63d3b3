// x86 since Haswell and Zen: 8 rows a vector.
#include <immintrin.h>

#include "engine/kernels/generic/make_set.h"
#include "engine/kernels/sets/x86_dot.h"

namespace bramble {
namespace {

struct Avx2 : Lanes<8> {
  static constexpr size_t registers = 16;
  static constexpr size_t float_tile_tokens = 6;
  static constexpr size_t tile_tokens = 4;
  static consteval size_t tile_vectors(size_t /*tokens*/) { return 2; }

  static __m256i raw(Words words) { return bits_as<__m256i>(words); }
  static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Floats load_f16(const void* memory) { return _mm256_cvtph_ps(load_as<__m128i>(memory)); }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_as<__m128i>(memory)), 16));
  }
  static Ints load_int8(const void* memory) {
    return bits_as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(memory)));
  }
  static Words look_up(Words codes) {
    const __m256i table = _mm256_broadcastsi128_si256(load_as<__m128i>(nonlinear_values));
    return bits_as<Words>(_mm256_shuffle_epi8(table, raw(codes)));
  }

  static Words byte_magnitudes(Words bytes) { return bits_as<Words>(_mm256_abs_epi8(raw(bytes))); }
  static Words with_signs(Words bytes, Words signs) {
    return bits_as<Words>(_mm256_sign_epi8(raw(bytes), raw(signs)));
  }
  static __m256i multiply_pairs(Words a, Words b) { return _mm256_maddubs_epi16(raw(a), raw(b)); }
  static Ints add_pairs(Words shorts) {
    return bits_as<Ints>(_mm256_madd_epi16(raw(shorts), _mm256_set1_epi16(1)));
  }

  template <int Bits, size_t Quads>
  using Dot = PairwiseDot<Avx2, Bits, Quads>;
};

}  // namespace

constinit const KernelSet avx2_kernels = make_set<Avx2>("avx2");

}  // namespace bramble
