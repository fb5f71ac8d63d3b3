// A quantised strip times int8 inputs. A block's integer dot product is exact in any order, and each row adds
// its blocks in column order, so neither the vector width nor the tile's size can change a bit.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/generic/packed_rows.h"
#include "engine/kernels/generic/unpacked_rows.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {
namespace {

// Some PackedRows, or rows that read like them, by Tokens tokens, accumulated in registers.
template <class Isa, class Rows, size_t Tokens, class Input = InputBlock>
class QuantizedTile {
 public:
  // It reads the inputs from `first_block` on. `out` is [token][out_stride], from the tile's first row. It
  // holds the sums of any skipped blocks.
  [[gnu::flatten, gnu::noinline]] static void run(Rows rows, size_t blocks, const Input* const* inputs,
                                                  size_t first_block, float* out, size_t out_stride) {
    QuantizedTile tile(rows);
    const auto place = [&](size_t v, size_t t) { return out + t * out_stride + v * Isa::lanes; };
    unrolled<Tokens>([&](auto t) { tile.inputs_[t.value] = inputs[t.value] + first_block; });
    if (rows.skipped_blocks > 0) each([&](size_t v, size_t t) { tile.sums_[v][t] = Isa::load(place(v, t)); });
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
  using Dot = typename Isa::template Dot<layout.value_bits(), run_quads>;
  static constexpr int offset = layout.offset + Dot::added_offset;
  static constexpr auto each = unrolled_grid<vectors, Tokens>;

  explicit QuantizedTile(Rows rows) : rows_(rows) {}

  // -8 times the sum of the input codes in one run of quads.
  template <size_t Run>
  static Ints input_bias(const Input& input) {
    if constexpr (!layout.half_blocks) return Isa::splat(input.bias);
    return Run == 0 ? Isa::splat(input.first_half_bias)
                    : Isa::splat(input.bias) - Isa::splat(input.first_half_bias);
  }

  template <size_t Run>
  static Ints offset_correction(const Input& input) {
    if constexpr (offset == 4) return input_bias<Run>(input) >> 1;
    return input_bias<Run>(input) * (offset / 8);
  }

  // results[v][t] = the sum of (code - offset) * input over one run of quads; exact, being below 2^22.
  template <size_t Run>
  void dot_products(size_t block, Floats (&results)[vectors][Tokens]) const {
    Dot dots[vectors][Tokens];
    each([&](size_t v, size_t t) { dots[v][t].start(offset_correction<Run>(inputs_[t][block])); });
    unrolled<run_quads / Isa::dot_quads>([&](auto step) {
      constexpr size_t index = step.value * Isa::dot_quads;
      constexpr size_t quad = Run * run_quads + index;
      typename Dot::Codes weights[vectors];
      unrolled<vectors>(
          [&](auto v) { weights[v.value] = Dot::prepare(rows_.template codes<quad>(v.value)); });
      each([&](size_t v, size_t t) {
        dots[v][t].template add<index>(weights[v],
                                       inputs_[t][block].codes + quad / 4 * (sizeof(Input::codes) / 2));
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
      const Input& input = inputs_[t][block];
      Floats& sum = sums_[v][t];
      if constexpr (requires { rows_.scale(v); }) {
        sum = Isa::fma(dots[v][t], Isa::times(rows_.scale(v), input.scale), sum);
      } else {
        sum = fma_by<Isa>(dots[v][t], input.scale, sum);
      }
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
      const Input& input = inputs_[t][block];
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
  const Input* inputs_[Tokens];
};

template <class Isa>
consteval size_t unpacked_tile_tokens(Layout layout) {
  if constexpr (requires { Isa::unpacked_tile_tokens(layout); }) return Isa::unpacked_tile_tokens(layout);
  return Isa::tile_tokens;
}

// Unpacks a stretch of columns, passes every token over it, and moves on. `tokens` fills whole tiles.
template <class Isa, Layout L>
void multiply_unpacked(const std::byte* strip, const int8_t* table, size_t blocks,
                       const InputBlock* const* inputs, size_t tokens, float* out, size_t out_stride) {
  constexpr size_t stretch = unpacked_stretch;
  constexpr size_t tile_tokens = unpacked_tile_tokens<Isa>(L);
  constexpr size_t vectors =
      Isa::tile_vectors({.bits = 8, .minimum = L.minimum && L.half_blocks}, tile_tokens);
  constexpr size_t tile_rows = vectors * Isa::lanes;
  using Packed = PackedRows<Isa, L, vectors>;
  using Unpacked = UnpackedRows<Isa, unpacked_layout<Isa>(L), vectors>;
  using Tile = QuantizedTile<Isa, Unpacked, tile_tokens>;
  typename Unpacked::Block unpacked[strip_rows / tile_rows][stretch];
  for (size_t first = 0; first < blocks; first += stretch) {
    const size_t count = smaller(stretch, blocks - first);
    for (size_t row = 0; row < strip_rows; row += tile_rows) {
      Unpacked::unpack(Packed(strip + panel_bytes<L>(first), table, blocks, row), count,
                       unpacked[row / tile_rows]);
    }
    for (size_t token = 0; token < tokens; token += tile_tokens) {
      prefetch_next_stretch<L>(strip, blocks, first, token, tile_tokens);
      for (size_t row = 0; row < strip_rows; row += tile_rows) {
        Tile::run(Unpacked(unpacked[row / tile_rows], first), count, inputs + token, first,
                  out + token * out_stride + row, out_stride);
      }
    }
  }
}

template <class Isa, Layout L>
void multiply_layout(const std::byte* strip, const int8_t* table, size_t blocks,
                     const InputBlock* const* inputs, size_t tokens, float* out, size_t out_stride) {
  size_t done = 0;
  if constexpr (Isa::unpack_from_tokens > 0 && L.bits < 8) {
    if (tokens >= Isa::unpack_from_tokens) {
      done = tokens - tokens % unpacked_tile_tokens<Isa>(L);
      multiply_unpacked<Isa, L>(strip, table, blocks, inputs, done, out, out_stride);
    }
  }
  for_each_tile<Isa::tile_tokens>(tokens - done, [&](size_t first, auto size) {
    using Rows = PackedRows<Isa, L, Isa::tile_vectors(L, size.value), size.value == 1>;
    const size_t token = done + first;
    for (size_t row = 0; row < strip_rows; row += Rows::vectors * Isa::lanes) {
      QuantizedTile<Isa, Rows, size.value>::run(Rows(strip, table, blocks, row), blocks, inputs + token, 0,
                                                out + token * out_stride + row, out_stride);
    }
  });
}

// A table is not part of the weights, so a set that multiplies signed bytes needs no offset in it.
template <class Isa>
consteval Layout layout_for(WeightType type) {
  Layout layout = layout_of(type);
  if (Isa::needs_unsigned_codes || layout.table_bits == 0 || layout.offset == 0) return layout;
  layout.table_bits = Isa::sums_in_16_bits ? layout.table_bits - 1 : 8;
  layout.offset = 0;
  return layout;
}

template <class Isa>
consteval CodeTable table_for(WeightType type) {
  CodeTable table = code_table_of(type);
  for (int8_t& value : table.values) value = static_cast<int8_t>(value + layout_for<Isa>(type).offset);
  return table;
}

// Has multiply<Layout>(table) write out[tokens][32], and applies the table's unit.
template <class Isa, class Multiply>
void with_layout(WeightType type, size_t tokens, float* out, const Multiply& multiply) {
  visit_quantized(type, [&](auto tag) {
    static constexpr CodeTable table = table_for<Isa>(tag.type);
    multiply.template operator()<layout_for<Isa>(tag.type)>(table.values);
    if constexpr (table.unit != 1) {
      for (size_t i = 0; i < tokens * strip_rows; i += Isa::lanes) {
        store(out + i, Isa::load(out + i) * table.unit);
      }
    }
  });
}

template <class Isa>
void multiply_quantized(WeightType type, const std::byte* strip, size_t columns,
                        const InputBlock* const* inputs, size_t tokens, float* out) {
  with_layout<Isa>(type, tokens, out, [&]<Layout L>(const int8_t* table) {
    multiply_layout<Isa, L>(strip, table, columns / block_size, inputs, tokens, out, strip_rows);
  });
}

}  // namespace
}  // namespace bramble
