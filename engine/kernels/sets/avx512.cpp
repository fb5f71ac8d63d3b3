// AVX-512 without VNNI, as on Skylake servers.
#include "engine/kernels/sets/avx512.h"

#include "engine/kernels/sets/x86_dot.h"

namespace bramble {
namespace {

struct Avx512 : Avx512Base {
  static constexpr size_t tile_tokens = 6;
  static consteval size_t tile_vectors(Layout /*layout*/, size_t tokens) { return tokens <= 2 ? 1 : 2; }

  static Words byte_magnitudes(Words bytes) { return bits_as<Words>(_mm512_abs_epi8(raw(bytes))); }
  static Words with_signs(Words bytes, Words signs) {
    const __mmask64 negative = _mm512_movepi8_mask(raw(signs));
    return bits_as<Words>(_mm512_mask_sub_epi8(raw(bytes), negative, _mm512_setzero_si512(), raw(bytes)));
  }
  static __m512i multiply_pairs(Words a, Words b) { return _mm512_maddubs_epi16(raw(a), raw(b)); }
  static Ints add_pairs(Words shorts) {
    return bits_as<Ints>(_mm512_madd_epi16(raw(shorts), _mm512_set1_epi16(1)));
  }

  template <int Bits, size_t Quads>
  using Dot = PairwiseDot<Avx512, Bits, Quads>;
};

}  // namespace

constinit const KernelSet avx512_kernels = make_set<Avx512>("avx512");

}  // namespace bramble
