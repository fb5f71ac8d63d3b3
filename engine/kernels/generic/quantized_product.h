// A quantised strip times int8 inputs. A block's integer dot product is exact in any order, and each row adds
// its blocks in column order, so neither the vector width nor the tile's size can change a bit.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/generic/packed_rows.h"
#include "engine/kernels/generic/unpacked_rows.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

// Some PackedRows or UnpackedRows by Tokens tokens, accumulated in registers.
template <class Isa, class Rows, size_t Tokens>
class QuantizedTile {
 public:
  // `out` is [token][32 rows], from the tile's first row. It holds the sums of any skipped blocks.
  [[gnu::flatten, gnu::noinline]] static void run(Rows rows, size_t blocks, const InputBlock* const* inputs,
                                                  float* out) {
    QuantizedTile tile(rows);
    const size_t first_block = rows.skipped_blocks;
    const auto place = [&](size_t v, size_t t) { return out + t * strip_rows + v * Isa::lanes; };
    unrolled<Tokens>([&](auto t) { tile.inputs_[t.value] = inputs[t.value] + first_block; });
    if (first_block > 0) each([&](size_t v, size_t t) { tile.sums_[v][t] = Isa::load(place(v, t)); });
    tile.rows_.for_each_block(blocks, [&](size_t block) {
      if constexpr (layout.half_blocks) {
        tile.add_half_blocks(block);
      } else {
        tile.add_whole_block(block);
      }
    });
    each([&](size_t v, size_t t) { store(place(v, t), tile.sums_[v][t]); });
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  static constexpr Layout layout = Rows::layout;
  static constexpr size_t vectors = Rows::vectors;
  static constexpr size_t run_quads = layout.half_blocks ? 4 : 8;  // quads that share a scale
  using Dot =
      typename Isa::template Dot<(layout.table_bits > 0 ? layout.table_bits : layout.bits), run_quads>;
  static constexpr int offset = layout.offset + Dot::added_offset;
  static constexpr auto each = unrolled_grid<vectors, Tokens>;

  explicit QuantizedTile(Rows rows) : rows_(rows) {}

  // -8 times the sum of the input codes in one run of quads.
  template <size_t Run>
  static Ints input_bias(const InputBlock& input) {
    if constexpr (!layout.half_blocks) return Isa::splat(input.bias);
    return Run == 0 ? Isa::splat(input.first_half_bias)
                    : Isa::splat(input.bias) - Isa::splat(input.first_half_bias);
  }

  template <size_t Run>
  static Ints offset_correction(const InputBlock& input) {
    if constexpr (offset == 4) return input_bias<Run>(input) >> 1;
    return input_bias<Run>(input) * (offset / 8);
  }

  // results[v][t] = the sum of (code - offset) * input over one run of quads; exact, being below 2^22.
  template <size_t Run>
  void dot_products(size_t block, Floats (&results)[vectors][Tokens]) const {
    Dot dots[vectors][Tokens];
    each([&](size_t v, size_t t) { dots[v][t].start(offset_correction<Run>(inputs_[t][block])); });
    unrolled<run_quads>([&](auto step) {
      constexpr size_t index = step.value;
      constexpr size_t quad = Run * run_quads + index;
      typename Dot::Codes weights[vectors];
      unrolled<vectors>(
          [&](auto v) { weights[v.value] = Dot::prepare(rows_.template codes<quad>(v.value)); });
      each([&](size_t v, size_t t) {
        dots[v][t].template add<index>(weights[v], inputs_[t][block].codes + quad / 4 * 16);
      });
    });
    each([&](size_t v, size_t t) {
      results[v][t] = dots[v][t].finish(offset_correction<Run>(inputs_[t][block]));
    });
  }

  void add_whole_block(size_t block) {
    Floats dots[vectors][Tokens];
    dot_products<0>(block, dots);
    each([&](size_t v, size_t t) {
      const InputBlock& input = inputs_[t][block];
      Floats& sum = sums_[v][t];
      sum = Isa::fma(dots[v][t], Isa::times(rows_.scale(v), input.scale), sum);
      if constexpr (layout.minimum) sum = fma_by<Isa>(rows_.minimum(v), input.value_sum, sum);
    });
  }

  // The two halves are combined in floats, but exactly: every value is an integer below 2^24.
  void add_half_blocks(size_t block) {
    Floats first[vectors][Tokens];
    Floats second[vectors][Tokens];
    dot_products<0>(block, first);
    dot_products<1>(block, second);
    each([&](size_t v, size_t t) {
      const InputBlock& input = inputs_[t][block];
      Floats& sum = sums_[v][t];
      const Floats dot = Isa::fma(second[v][t], rows_.half_scale(v, 1), first[v][t] * rows_.half_scale(v, 0));
      sum = Isa::fma(dot, Isa::times(rows_.scale(v), input.scale), sum);
      if constexpr (layout.minimum) {
        const Floats codes = Isa::fma(Isa::to_floats(input_bias<1>(input)), rows_.half_minimum(v, 1),
                                      Isa::to_floats(input_bias<0>(input)) * rows_.half_minimum(v, 0));
        sum = Isa::fma(codes, Isa::times(rows_.minimum(v), input.scale), sum);
      }
    });
  }

  Rows rows_;
  Floats sums_[vectors][Tokens] = {};
  const InputBlock* inputs_[Tokens];
};

// Unpacks a stretch of columns, passes every token over it, and moves on. `tokens` fills whole tiles.
template <class Isa, Layout L>
void multiply_unpacked(const std::byte* strip, const int8_t* table, size_t blocks,
                       const InputBlock* const* inputs, size_t tokens, float* out) {
  constexpr size_t stretch = 16;  // blocks: 28 KiB unpacked, of the 64 KiB in a Cortex-A76's first cache
  constexpr size_t vectors = Isa::tile_vectors({.bits = 8}, Isa::tile_tokens);
  constexpr size_t tile_rows = vectors * Isa::lanes;
  constexpr size_t group_bytes = L.group_bytes();
  using Packed = PackedRows<Isa, L, vectors>;
  using Unpacked = UnpackedRows<Isa, L.minimum, L.half_blocks, vectors>;
  using Tile = QuantizedTile<Isa, Unpacked, Isa::tile_tokens>;
  typename Unpacked::Block unpacked[strip_rows / tile_rows][stretch];
  for (size_t first = 0; first < blocks; first += stretch) {
    const size_t count = smaller(stretch, blocks - first);
    for (size_t row = 0; row < strip_rows; row += tile_rows) {
      Unpacked::unpack(Packed(strip + first / L.group_blocks * group_bytes, table, blocks, row), count,
                       unpacked[row / tile_rows]);
    }
    for (size_t token = 0; token < tokens; token += Isa::tile_tokens) {
      for (size_t row = 0; row < strip_rows; row += tile_rows) {
        Tile::run(Unpacked(unpacked[row / tile_rows], first), count, inputs + token,
                  out + token * strip_rows + row);
      }
    }
  }
}

template <class Isa, Layout L>
void multiply_layout(const std::byte* strip, const int8_t* table, size_t blocks,
                     const InputBlock* const* inputs, size_t tokens, float* out) {
  size_t done = 0;
  if constexpr (Isa::unpack_from_tokens > 0 && L.bits < 8) {
    if (tokens >= Isa::unpack_from_tokens) {
      done = tokens - tokens % Isa::tile_tokens;
      multiply_unpacked<Isa, L>(strip, table, blocks, inputs, done, out);
    }
  }
  for_each_tile<Isa::tile_tokens>(tokens - done, [&](size_t first, auto size) {
    using Rows = PackedRows<Isa, L, Isa::tile_vectors(L, size.value), size.value == 1>;
    const size_t token = done + first;
    for (size_t row = 0; row < strip_rows; row += Rows::vectors * Isa::lanes) {
      QuantizedTile<Isa, Rows, size.value>::run(Rows(strip, table, blocks, row), blocks, inputs + token,
                                                out + token * strip_rows + row);
    }
  });
}

// x86 multiplies unsigned values faster, so a layout may add an offset to its tables.
consteval CodeTable table_with_offset(WeightType type) {
  CodeTable table = code_table_of(type);
  for (int8_t& value : table.values) value = static_cast<int8_t>(value + layout_of(type).offset);
  return table;
}

template <class Isa>
void multiply_quantized(WeightType type, const std::byte* strip, size_t columns,
                        const InputBlock* const* inputs, size_t tokens, float* out) {
  visit_quantized(type, [&](auto tag) {
    static constexpr CodeTable table = table_with_offset(tag.type);
    multiply_layout<Isa, layout_of(tag.type)>(strip, table.values, columns / block_size, inputs, tokens, out);
    if constexpr (table.unit != 1) {
      for (size_t i = 0; i < tokens * strip_rows; i += Isa::lanes) {
        store(out + i, Isa::load(out + i) * table.unit);
      }
    }
  });
}

}  // namespace
}  // namespace bramble
