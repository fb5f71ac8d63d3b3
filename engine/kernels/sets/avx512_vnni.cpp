// AVX-512 with VNNI, as on Ice Lake and Zen 4: a quad's dot product is one instruction.
#include "engine/kernels/sets/avx512.h"
#include "engine/kernels/sets/vnni_dot.h"

namespace bramble {
namespace {

struct Avx512Vnni : Avx512Base {
  static constexpr size_t tile_tokens = 6;
  static consteval size_t tile_vectors(Layout /*layout*/, size_t tokens) { return tokens <= 2 ? 1 : 2; }

  static Ints add_quads(Ints total, Words codes, Ints inputs) {
    return bits_as<Ints>(_mm512_dpbusd_epi32(bits_as<__m512i>(total), raw(codes), bits_as<__m512i>(inputs)));
  }

  template <int Bits, size_t Quads>
  using Dot = VnniDot<Avx512Vnni, Bits>;
};

}  // namespace

constinit const KernelSet avx512_vnni_kernels = make_set<Avx512Vnni>("avx512-vnni");

}  // namespace bramble
