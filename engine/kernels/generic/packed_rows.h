// Reads some rows of a quantised strip (see layout.h), a block at a time.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/layout.h"

namespace bramble {
namespace {

// Of that many blocks of one panel.
template <Layout L>
size_t panel_bytes(size_t blocks) {
  constexpr size_t group_bytes = L.group_bytes();
  return blocks / L.group_blocks * group_bytes;
}

// `v` counts vectors of Isa::lanes rows. With OneToken, reading is all that takes time.
template <class Isa, Layout L, size_t Vectors, bool OneToken = false>
class PackedRows {
 public:
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  static constexpr Layout layout = L;
  static constexpr size_t vectors = Vectors;
  static constexpr size_t skipped_blocks = 0;

  // Reads from `start`, a group of the first panel. Any values in `table` include the layout's offset.
  PackedRows(const std::byte* start, const int8_t* table, size_t strip_blocks, size_t first_row)
      : table_(table),
        panel_bytes_(panel_bytes<L>(strip_blocks)),
        first_lane_(first_row % panel_rows),
        group_(start + first_row / panel_rows * panel_bytes_) {}

  // Calls body(0), body(1) and so on. The functions below describe the block of the call in progress.
  template <class Body>
  [[gnu::flatten]] void for_each_block(size_t blocks, const Body& body) {
    for (size_t first = 0; first < blocks; first += L.group_blocks, group_ += group_bytes) {
      block_ = group_ + header_bytes;
#pragma GCC unroll 1
      for (size_t i = 0; i < L.group_blocks; ++i, block_ += block_bytes) {
        prefetch(first + i);
        body(first + i);
      }
    }
  }

  template <size_t Quad>
  Words codes(size_t v) const {
    constexpr int high_bits = L.bits - low_bits;
    if constexpr (low_bits == 4 && high_bits > 0 && Isa::joins_nibbles) {
      // One shift and mask of the high plane serves two quads, one in each nibble.
      constexpr int from = Quad * high_bits % 8;
      constexpr uint32_t mask = 0x11111111U * ((1U << high_bits) - 1);
      const Words high = (line(v, low_bits + Quad * high_bits / 8) >> from % 4) & mask;
      return Isa::template join_nibbles<Quad % 2, from / 4>(line(v, Quad / 2), high);
    } else {
      Words words = plane_bits<low_bits, 0, Quad>(v);
      if constexpr (high_bits > 0) words |= plane_bits<high_bits, low_bits, Quad>(v);
      if constexpr (L.table_bits > 0) words = Isa::look_up(table_, words);
      return words;
    }
  }

  // These two include the block's sub-scale or sub-minimum, unless each half has its own.
  Floats scale(size_t v) const {
    if constexpr (L.exponent) {
      return powers_of_two(Isa::load_int8(rows_in(group_, v, 1)));
    } else {
      return block_factor(v, 0);
    }
  }
  Floats minimum(size_t v) const { return block_factor(v, 1); }

  Floats half_scale(size_t v, size_t half) const {
    if constexpr (L.odd_sub_scales) {
      return Isa::small_to_floats(((half == 0 ? sub_field(v, 0) << 1 : sub_field(v, 0) >> 3) & 30) | 1);
    }
    return Isa::small_to_floats(L.minimum ? sub_field(v, half) & 15 : sub_field(v, half));
  }
  // Divided by -8, to suit the inputs' biases.
  Floats half_minimum(size_t v, size_t half) const {
    return Isa::small_to_floats((sub_field(v, half) >> 4) & 15) * -0.125F;
  }

 private:
  static constexpr size_t lanes = Isa::lanes;
  static constexpr size_t header_bytes = L.header_bytes();
  static constexpr size_t sub_scale_bytes = L.sub_scale_bytes();
  static constexpr size_t block_bytes = L.block_bytes();
  static constexpr size_t group_bytes = L.group_bytes();
  static constexpr int low_bits = L.low_bits();

  // Where vector `v` finds its rows in a field of [16 rows] elements.
  const std::byte* rows_in(const std::byte* field, size_t v, size_t element_bytes) const {
    const size_t first_lane = Vectors * lanes < panel_rows ? first_lane_ : 0;
    return field + v * lanes / panel_rows * panel_bytes_ +
           (first_lane + v * lanes % panel_rows) * element_bytes;
  }

  typename Isa::Ints sub_field(size_t v, size_t field) const {
    return Isa::load_int8(rows_in(block_ + field * panel_rows, v, 1));
  }

  // The second term is the larger only for -127 and -128, whose powers are subnormal.
  static Floats powers_of_two(typename Isa::Ints exponents) {
    return bits_as<Floats>(larger((exponents + 127) << 23, (exponents + 129) << 21));
  }

  Floats block_factor(size_t v, size_t field) const {
    const Floats factor = Isa::load_f16(rows_in(group_ + field * 2 * panel_rows, v, 2));
    if constexpr (L.group_blocks == 1 || L.half_blocks) return factor;
    return factor * Isa::small_to_floats(sub_field(v, field));
  }

  Words line(size_t v, size_t index) const {
    return load_as<Words>(rows_in(block_ + sub_scale_bytes + index * line_bytes, v, 4));
  }

  // A quad's `Width` bits from one plane, moved to bit `At` of each byte.
  template <int Width, int At, size_t Quad>
  Words plane_bits(size_t v) const {
    constexpr int from = Quad * Width % 8;
    constexpr uint32_t mask = 0x01010101U * (((1U << Width) - 1) << At);
    const Words words = line(v, At + Quad * Width / 8);
    if constexpr (Width == 4 && from == 4) return Isa::high_nibbles(words);
    return (from >= At ? words >> (from - At) % 32U : words << (At - from) % 32U) & mask;
  }

  // GCC deletes calls to a function or lambda that only prefetches, unless it has inlined them by then.
  [[gnu::always_inline]] void prefetch(size_t block) const {
    constexpr size_t bytes = group_bytes / L.group_blocks;
    if constexpr (Vectors * lanes <= panel_rows) {
#pragma GCC unroll 16
      for (size_t i = 0; i < bytes; i += line_bytes) __builtin_prefetch(block_ + i + Isa::prefetch_distance);
    } else if constexpr (OneToken) {
      // Two streams read a tenth faster than one on a Zen 3.
      const std::byte* ahead = ahead_in_two_streams<Isa>(block_, block * bytes, panel_bytes_);
#pragma GCC unroll 16
      for (size_t i = 0; i < bytes; i += line_bytes) {
        __builtin_prefetch(ahead + i);
        __builtin_prefetch(ahead + panel_bytes_ + i);
      }
    } else {
      // With more to compute, there is time to fetch the whole next strip.
      const std::byte* next = block_ + 2 * panel_bytes_ + block * bytes;
#pragma GCC unroll 32
      for (size_t i = 0; i < 2 * bytes; i += line_bytes) __builtin_prefetch(next + i, 0, 2);
    }
  }

  const int8_t* table_;
  size_t panel_bytes_;
  size_t first_lane_;
  const std::byte* group_;
  const std::byte* block_ = nullptr;
};

}  // namespace
}  // namespace bramble
