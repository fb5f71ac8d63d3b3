// Any 64-bit Arm CPU, such as the Pi 4's Cortex-A72: products are widened to 16 bits.
#include "engine/kernels/sets/neon.h"

namespace bramble {
namespace {

struct Neon : NeonBase {
  static constexpr size_t tile_tokens = 4;
  // Types with two planes or two scales spill a few sums here, which costs less than a narrower tile would.
  static consteval size_t tile_vectors(Layout /*layout*/, size_t tokens) { return tokens == 1 ? 4 : 2; }

  static constexpr size_t unpack_from_tokens = 12;
  static constexpr bool sums_in_16_bits = true;
  // A sum that outgrows 16 bits within a block, or a second scale, takes registers from the tile.
  static consteval size_t unpacked_tile_tokens(Layout layout) {
    return unpacked_layout<Neon>(layout).bits > 4 ? 3 : 4;
  }

  template <int Bits, size_t Quads>
  struct Dot {
    static constexpr int added_offset = 0;
    using Codes = int8x16_t;
    static Codes prepare(Words codes) { return bits_as<Codes>(codes); }

    void start(Ints /*correction*/) {}
    template <size_t Quad>
    void add(Codes codes, const int8_t* inputs) {
      constexpr size_t span = quads_in_16_bits<Bits, Quads>;
      const int8x16_t input = vreinterpretq_s8_s32(vdupq_n_s32(load_as<int32_t>(inputs + Quad % 4 * 4)));
      if constexpr (Quad % span == 0) {
        low_rows = vmull_s8(vget_low_s8(codes), vget_low_s8(input));
        high_rows = vmull_high_s8(codes, input);
      } else {
        low_rows = vmlal_s8(low_rows, vget_low_s8(codes), vget_low_s8(input));
        high_rows = vmlal_high_s8(high_rows, codes, input);
      }
      if constexpr ((Quad + 1) % span == 0) {
        const int16x8_t pairs = vpaddq_s16(low_rows, high_rows);
        total =
            bits_as<Ints>(Quad < span ? vpaddlq_s16(pairs) : vpadalq_s16(bits_as<int32x4_t>(total), pairs));
      }
    }
    Floats finish(Ints correction) const { return to_floats(total + correction); }

    int16x8_t low_rows;  // [2 rows][4 columns of a quad]
    int16x8_t high_rows;
    Ints total;
  };
};

}  // namespace

constinit const KernelSet neon_kernels = make_set<Neon>("neon");

}  // namespace bramble
