// A quantised strip times int8 inputs. A block's integer dot product is exact in any order, and each row adds
// its blocks in column order, so neither the vector width nor the tile's size can change a bit.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

// Vectors * lanes rows by Tokens tokens, accumulated in registers.
template <class Isa, Layout L, size_t Vectors, size_t Tokens>
class QuantizedTile {
 public:
  [[gnu::flatten, gnu::noinline]] static void run(const std::byte* strip, size_t first_row, size_t blocks,
                                                  const InputBlock* const* inputs, float* out) {
    QuantizedTile tile;
    tile.panel_bytes_ = blocks / L.group_blocks * group_bytes;
    tile.first_lane_ = Vectors * lanes < panel_rows ? first_row % panel_rows : 0;
    tile.group_ = strip + first_row / panel_rows * tile.panel_bytes_;
    unrolled<Tokens>([&](auto t) { tile.inputs_[t.value] = inputs[t.value]; });
    for (size_t first = 0; first < blocks; first += L.group_blocks, tile.group_ += group_bytes) {
      tile.block_ = tile.group_ + header_bytes;
#pragma GCC unroll 1
      for (size_t i = 0; i < L.group_blocks; ++i, tile.block_ += block_bytes) tile.add_block(first + i);
    }
    each([&](size_t v, size_t t) { store(out + t * strip_rows + first_row + v * lanes, tile.sums_[v][t]); });
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  static constexpr size_t lanes = Isa::lanes;
  static constexpr size_t header_bytes = L.header_bytes();
  static constexpr size_t sub_scale_bytes = L.sub_scale_bytes();
  static constexpr size_t block_bytes = L.block_bytes();
  static constexpr size_t group_bytes = L.group_bytes();
  static constexpr int low_bits = L.low_bits();
  static constexpr size_t run_quads = L.half_blocks ? 4 : 8;  // quads that share a scale
  using Dot = typename Isa::template Dot<L.table ? 8 : L.bits, run_quads>;
  static constexpr int offset = L.offset + Dot::added_offset;

  template <class Body>
  [[gnu::flatten]] static void each(const Body& body) {
    unrolled<Tokens * Vectors>([&](auto i) { body(i.value % Vectors, i.value / Vectors); });
  }

  // Where vector `v` finds its rows in a field of [16 rows] elements.
  const std::byte* rows_in(const std::byte* field, size_t v, size_t element_bytes) const {
    return field + v * lanes / panel_rows * panel_bytes_ +
           (first_lane_ + v * lanes % panel_rows) * element_bytes;
  }

  Floats group_scale(size_t v) const { return Isa::load_f16(rows_in(group_, v, 2)); }
  Floats group_minimum(size_t v) const { return Isa::load_f16(rows_in(group_ + 2 * panel_rows, v, 2)); }
  Ints sub_field(size_t v, size_t field) const {
    return Isa::load_int8(rows_in(block_ + field * panel_rows, v, 1));
  }

  // A quad's `Width` bits from one plane, moved to bit `At` of each byte.
  template <int Width, int At, size_t Quad>
  Words plane_bits(size_t v) const {
    constexpr size_t line = At + Quad * Width / 8;
    constexpr int from = Quad * Width % 8;
    constexpr uint32_t mask = 0x01010101U * (((1U << Width) - 1) << At);
    const auto words = load_as<Words>(rows_in(block_ + sub_scale_bytes + line * line_bytes, v, 4));
    if constexpr (Width == 4 && from == 4) return Isa::high_nibbles(words);
    return (from >= At ? words >> (from - At) % 32U : words << (At - from) % 32U) & mask;
  }

  template <size_t Quad>
  Words codes(size_t v) const {
    Words words = plane_bits<low_bits, 0, Quad>(v);
    if constexpr (L.bits > low_bits) words |= plane_bits<L.bits - low_bits, low_bits, Quad>(v);
    if constexpr (L.table) words = Isa::look_up(words);
    return words;
  }

  // -8 times the sum of the input codes in one run of quads.
  template <size_t Run>
  static Ints input_bias(const InputBlock& input) {
    if constexpr (!L.half_blocks) return Isa::splat(input.bias);
    return Run == 0 ? Isa::splat(input.first_half_bias)
                    : Isa::splat(input.bias) - Isa::splat(input.first_half_bias);
  }

  template <size_t Run>
  static Ints offset_correction(const InputBlock& input) {
    if constexpr (offset == 4) return input_bias<Run>(input) >> 1;
    return input_bias<Run>(input) * (offset / 8);
  }

  // results[v][t] = the sum of (code - offset) * input over one run of quads; exact, being below 2^24.
  template <size_t Run>
  void dot_products(size_t block, Floats (&results)[Vectors][Tokens]) const {
    Dot dots[Vectors][Tokens];
    if constexpr (Dot::starts_from_total) {
      each([&](size_t v, size_t t) { dots[v][t].total = offset_correction<Run>(inputs_[t][block]); });
    }
    unrolled<run_quads>([&](auto step) {
      constexpr size_t index = step.value;
      constexpr size_t quad = Run * run_quads + index;
      typename Dot::Codes weights[Vectors];
      unrolled<Vectors>([&](auto v) { weights[v.value] = Dot::prepare(codes<quad>(v.value)); });
      each([&](size_t v, size_t t) {
        dots[v][t].template add<index>(weights[v], inputs_[t][block].codes + quad / 4 * 16);
      });
    });
    each([&](size_t v, size_t t) {
      if constexpr (!Dot::starts_from_total) dots[v][t].total += offset_correction<Run>(inputs_[t][block]);
      results[v][t] = Isa::to_floats(dots[v][t].total);
    });
  }

  void add_whole_block(size_t block) {
    Floats dots[Vectors][Tokens];
    dot_products<0>(block, dots);
    each([&](size_t v, size_t t) {
      const InputBlock& input = inputs_[t][block];
      Floats scale = group_scale(v);
      if constexpr (L.group_blocks > 1) scale *= Isa::to_floats(sub_field(v, 0));
      sums_[v][t] = Isa::fma(dots[v][t], scale * input.scale, sums_[v][t]);
      if constexpr (L.minimum) {
        Floats minimum = group_minimum(v);
        if constexpr (L.group_blocks > 1) minimum *= Isa::to_floats(sub_field(v, 1));
        sums_[v][t] = Isa::fma(minimum, Isa::splat(input.value_sum), sums_[v][t]);
      }
    });
  }

  // The two halves are combined in floats, but exactly: every value is an integer below 2^24.
  void add_half_blocks(size_t block) {
    const auto sub_scale = [&](size_t v, size_t half) {
      return Isa::to_floats(L.minimum ? sub_field(v, half) & 15 : sub_field(v, half));
    };
    Floats first[Vectors][Tokens];
    Floats second[Vectors][Tokens];
    dot_products<0>(block, first);
    dot_products<1>(block, second);
    each([&](size_t v, size_t t) {
      const InputBlock& input = inputs_[t][block];
      const Floats dot = Isa::fma(second[v][t], sub_scale(v, 1), first[v][t] * sub_scale(v, 0));
      sums_[v][t] = Isa::fma(dot, group_scale(v) * input.scale, sums_[v][t]);
      if constexpr (L.minimum) {
        const auto sub_minimum = [&](size_t half) {
          return Isa::to_floats((sub_field(v, half) >> 4) & 15) * -0.125F;
        };
        const Floats sum = Isa::fma(Isa::to_floats(input_bias<1>(input)), sub_minimum(1),
                                    Isa::to_floats(input_bias<0>(input)) * sub_minimum(0));
        sums_[v][t] = Isa::fma(sum, group_minimum(v) * input.scale, sums_[v][t]);
      }
    });
  }

  void add_block(size_t block) {
    constexpr size_t panels = (Vectors * lanes + panel_rows - 1) / panel_rows;
    constexpr size_t lines = (group_bytes / L.group_blocks + line_bytes - 1) / line_bytes;
    unrolled<panels * lines>([&](auto i) {
      __builtin_prefetch(block_ + i.value / lines * panel_bytes_ + i.value % lines * line_bytes +
                         prefetch_distance);
    });
    if constexpr (L.half_blocks) {
      add_half_blocks(block);
    } else {
      add_whole_block(block);
    }
  }

  Floats sums_[Vectors][Tokens] = {};
  const InputBlock* inputs_[Tokens];
  const std::byte* group_;
  const std::byte* block_;
  size_t panel_bytes_;
  size_t first_lane_;
};

template <class Isa>
void multiply_quantized(WeightType type, const std::byte* strip, size_t columns,
                        const InputBlock* const* inputs, size_t tokens, float* out) {
  visit_quantized(type, [&](auto tag) {
    static constexpr Layout layout = layout_of(tag.type);
    for_each_tile<Isa::tile_tokens>(tokens, [&](size_t first, auto size) {
      constexpr size_t vectors = Isa::tile_vectors(size.value);
      for (size_t row = 0; row < strip_rows; row += vectors * Isa::lanes) {
        QuantizedTile<Isa, layout, vectors, size.value>::run(strip, row, columns / block_size, inputs + first,
                                                             out + first * strip_rows);
      }
    });
  });
}

}  // namespace
}  // namespace bramble
