// AVX-512 with VNNI, as on Ice Lake and Zen 4: a quad's dot product is one instruction.
#include "engine/kernels/sets/avx512.h"

namespace bramble {
namespace {

struct Avx512Vnni : Avx512Base {
  static constexpr size_t tile_tokens = 6;
  static consteval size_t tile_vectors(size_t tokens) { return tokens <= 2 ? 1 : 2; }

  template <int Bits, size_t Quads>
  struct Dot {
    static constexpr bool starts_from_total = true;
    // The instruction takes unsigned codes.
    static constexpr int added_offset = Bits == 8 ? 128 : 0;
    using Codes = Words;
    static Codes prepare(Words codes) { return Bits == 8 ? codes ^ 0x80808080U : codes; }

    template <size_t Quad>
    void add(Codes codes, const int8_t* inputs) {
      const __m512i input = _mm512_set1_epi32(load_as<int32_t>(inputs + Quad % 4 * 4));
      total = bits_as<Ints>(_mm512_dpbusd_epi32(bits_as<__m512i>(total), raw(codes), input));
    }

    Ints total;
  };
};

}  // namespace

constinit const KernelSet avx512_vnni_kernels = make_set<Avx512Vnni>("avx512-vnni");

}  // namespace bramble
