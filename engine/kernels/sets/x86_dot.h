// The dot product of x86 without VNNI: pmaddubsw, which multiplies unsigned by signed bytes and adds pairs.
#pragma once

#include "engine/kernels/generic/lanes.h"

namespace bramble {
namespace {

template <class Isa, int Bits, size_t Quads>
struct PairwiseDot {
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using Shorts = Vector<int16_t, 2 * Isa::lanes>;
  static constexpr int added_offset = 0;

  struct Codes {
    Words magnitudes;
    Words signs;
  };
  static Codes prepare(Words codes) { return {Bits == 8 ? Isa::byte_magnitudes(codes) : codes, codes}; }

  void start(Ints /*correction*/) {}
  template <size_t Quad>
  void add(Codes codes, const int8_t* inputs) {
    constexpr size_t span = quads_in_16_bits<Bits, Quads>;
    auto input = bits_as<Words>(Isa::splat(load_as<int32_t>(inputs + Quad % 4 * 4)));
    // A signed code gives its sign to the input, which is never -128.
    if constexpr (Bits == 8) input = Isa::with_signs(input, codes.signs);
    const auto pairs = bits_as<Shorts>(Isa::multiply_pairs(codes.magnitudes, input));
    pending = Quad % span == 0 ? pairs : pending + pairs;
    // Keeps the compiler from regrouping the additions, which would hold every product in a register.
    asm("" : "+v"(pending));
    if constexpr ((Quad + 1) % span == 0) {
      const auto sums = Isa::add_pairs(bits_as<Words>(pending));
      total = Quad < span ? sums : total + sums;
      asm("" : "+v"(total));
    }
  }
  typename Isa::Floats finish(Ints correction) const { return Isa::to_floats(total + correction); }

  Shorts pending;
  Ints total;
};

}  // namespace
}  // namespace bramble
