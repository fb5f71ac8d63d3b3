// AVX2 with VNNI but no AVX-512, as on Alder Lake and the N100.
#include "engine/kernels/sets/avx2.h"
#include "engine/kernels/sets/vnni_dot.h"

namespace bramble {
namespace {

struct AvxVnni : Avx2Base {
  static Ints add_quads(Ints total, Words codes, Ints inputs) {
    return bits_as<Ints>(
        _mm256_dpbusd_avx_epi32(bits_as<__m256i>(total), raw(codes), bits_as<__m256i>(inputs)));
  }

  template <int Bits, size_t Quads>
  using Dot = VnniDot<AvxVnni, Bits>;
};

}  // namespace

extern constinit const KernelSet avx_vnni_kernels = make_set<AvxVnni>("avx-vnni");

}  // namespace bramble
