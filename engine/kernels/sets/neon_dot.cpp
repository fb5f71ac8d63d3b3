// Arm with the dot product extension, such as the Pi 5's Cortex-A76: one load serves four quads, by lane.
#include "engine/kernels/sets/neon.h"

namespace bramble {
namespace {

struct NeonDot : NeonBase {
  static constexpr size_t tile_tokens = 4;
  static consteval size_t tile_vectors(size_t tokens) { return tokens <= 2 ? 4 : 2; }

  template <int Bits, size_t Quads>
  struct Dot {
    static constexpr bool starts_from_total = true;
    static constexpr int added_offset = 0;
    using Codes = int8x16_t;
    static Codes prepare(Words codes) { return bits_as<Codes>(codes); }

    template <size_t Quad>
    void add(Codes codes, const int8_t* inputs) {
      total = bits_as<Ints>(
          vdotq_laneq_s32(bits_as<int32x4_t>(total), codes, load_as<int8x16_t>(inputs), Quad % 4));
    }

    Ints total;
  };
};

}  // namespace

constinit const KernelSet neon_dot_kernels = make_set<NeonDot>("neon-dot");

}  // namespace bramble
