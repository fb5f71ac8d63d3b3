// x86 since Haswell and Zen.
#include "engine/kernels/sets/avx2.h"

#include "engine/kernels/sets/x86_dot.h"

namespace bramble {
namespace {

struct Avx2 : Avx2Base {
  static constexpr size_t unpack_from_tokens = 24;
  static consteval size_t unpacked_tile_tokens(Layout layout) {
    return layout.half_blocks || layout.value_bits() > 4 ? 4 : 6;
  }
  static constexpr bool sums_in_16_bits = true;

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
