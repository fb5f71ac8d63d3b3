// Arm with the dot product extension, such as the Pi 5's Cortex-A76: one load serves four quads, by lane.
#pragma once

#include "engine/kernels/sets/neon.h"

namespace bramble {
namespace {

struct NeonDot : NeonBase {
  static constexpr size_t tile_tokens = 4;
  static consteval size_t tile_vectors(Layout layout, size_t tokens) {
    // A second plane of codes or a second scale takes registers from the tile.
    const bool crowded = layout.bits > layout.low_bits() || layout.half_blocks;
    if (crowded) return tokens <= 2 ? 2 : 1;
    return tokens == 1 || (tokens == 2 && layout.group_blocks == 1) ? 4 : 2;
  }
  static constexpr size_t unpack_from_tokens = 12;
  static consteval size_t unpacked_tile_tokens(Layout layout) {
    return layout.minimum && layout.half_blocks ? 3 : 4;
  }

  // The bits of 1.5 * 2^23, where floats are one apart. Counting from there, an integer becomes a float by a
  // subtraction, which a Cortex-A76 does at four times the rate of a conversion.
  static constexpr Ints origin = 0x4B400000 + Ints{};
  static Floats small_to_floats(Ints values) {
    return bits_as<Floats>(origin + values) - bits_as<Floats>(origin);
  }

  template <int Bits, size_t Quads>
  struct Dot {
    static constexpr int added_offset = 0;
    using Codes = int8x16_t;
    static Codes prepare(Words codes) { return bits_as<Codes>(codes); }

    // Volatile, because a load leaves the two vector pipes free and a copy between registers does not.
    void start(Ints /*correction*/) { total = *static_cast<const volatile Ints*>(&origin); }
    template <size_t Quad>
    void add(Codes codes, const int8_t* inputs) {
      total = bits_as<Ints>(
          vdotq_laneq_s32(bits_as<int32x4_t>(total), codes, load_as<int8x16_t>(inputs), Quad % 4));
    }
    Floats finish(Ints correction) const {
      return bits_as<Floats>(total) - bits_as<Floats>(origin - correction);
    }

    Ints total;
  };
};

}  // namespace
}  // namespace bramble
