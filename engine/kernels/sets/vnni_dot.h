// The dot product of x86 with VNNI: vpdpbusd, which adds a quad of unsigned times signed bytes to each lane.
#pragma once

#include "engine/kernels/generic/lanes.h"

namespace bramble {
namespace {

template <class Isa, int Bits>
struct VnniDot {
  using Ints = typename Isa::Ints;
  using Codes = typename Isa::Words;
  static constexpr int added_offset = Bits == 8 ? 128 : 0;
  static Codes prepare(Codes codes) { return Bits == 8 ? codes ^ 0x80808080U : codes; }

  void start(Ints correction) { total = correction; }
  template <size_t Quad>
  void add(Codes codes, const int8_t* inputs) {
    total = Isa::add_quads(total, codes, Isa::splat(load_as<int32_t>(inputs + Quad % 4 * 4)));
  }
  typename Isa::Floats finish(Ints /*correction*/) const { return Isa::to_floats(total); }

  Ints total;
};

}  // namespace
}  // namespace bramble
