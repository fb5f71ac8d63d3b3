// One lane, in plain C++: the definition that every other set must match, and the fallback for any CPU.
#include "engine/kernels/generic/make_set.h"
#include "engine/kernels/half.h"

namespace bramble {
namespace {

struct Scalar : Lanes<1> {
  static constexpr size_t registers = 16;
  static constexpr size_t float_tile_tokens = 2;
  static constexpr size_t tile_tokens = 1;
  static consteval size_t tile_vectors(Layout /*layout*/, size_t /*tokens*/) { return 1; }

  static Floats fma(Floats a, Floats b, Floats c) { return Floats{__builtin_fmaf(a[0], b[0], c[0])}; }
  static Floats load_f16(const void* memory) { return Floats{from_f16(load_as<uint16_t>(memory))}; }
  static Ints load_int8(const void* memory) { return Ints{load_as<int8_t>(memory)}; }

  static Words look_up(const int8_t* table, Words codes) {
    uint32_t values = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      values |= uint32_t{static_cast<uint8_t>(table[(codes[0] >> shift) & 15])} << shift;
    }
    return Words{values};
  }

  template <int Bits, size_t Quads>
  struct Dot {
    static constexpr int added_offset = 0;
    using Codes = uint32_t;
    static Codes prepare(Words codes) { return codes[0]; }

    void start(Ints correction) { total = correction; }
    template <size_t Quad>
    void add(Codes codes, const int8_t* inputs) {
      for (size_t i = 0; i < 4; ++i) {
        total += static_cast<int8_t>(codes >> (8 * i)) * inputs[Quad % 4 * 4 + i];
      }
    }
    Floats finish(Ints /*correction*/) const { return to_floats(total); }

    Ints total;
  };
};

}  // namespace

constinit const KernelSet scalar_kernels = make_set<Scalar>("scalar");

}  // namespace bramble
