// Arm with the int8 matrix extension, such as the Cortex-A720: smmla multiplies two tokens by two rows, over
// eight columns. That pays only for batches, so everything else is neon-dot's.
//
// The usual tile does the arithmetic, with a pair of tokens for each token and a pair of rows for each
// vector. The four lanes are [token][row].
#include "engine/kernels/sets/neon_dot.h"

namespace bramble {
namespace {

struct NeonI8mm : NeonDot {
  static constexpr size_t dot_quads = 2;

  using NeonDot::splat;
  static Ints splat(Ints values) { return values; }
  static Floats times(Floats a, Floats b) { return a * b; }
  static Floats fma_by_lane(Floats a, Floats b, Floats c) { return fma(a, b, c); }

  template <int Bits, size_t Quads>
  struct Dot : NeonDot::Dot<Bits, Quads> {
    template <size_t Quad>
    void add(int8x16_t codes, const int8_t* inputs) {
      const auto tokens = load_as<int8x16_t>(inputs + Quad % 4 * 8);
      this->total = bits_as<Ints>(vmmlaq_s32(bits_as<int32x4_t>(this->total), tokens, codes));
    }
  };
};

using Floats = NeonDot::Floats;
using Ints = NeonDot::Ints;
using Words = NeonDot::Words;

// The first or the second halves of two vectors, side by side.
template <class V>
V halves(V a, V b, size_t half) {
  return half == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5) : __builtin_shufflevector(a, b, 2, 3, 6, 7);
}

// The same block of two tokens.
struct InputPair {
  [[gnu::always_inline]] void set(const InputBlock& a, const InputBlock& b) {
    for (size_t i = 0; i < block_size; i += 16) {
      const auto first = load_as<Words>(a.codes + i);
      const auto second = load_as<Words>(b.codes + i);
      store(codes + 2 * i, halves(first, second, 0));
      store(codes + 2 * i + 16, halves(first, second, 1));
    }
    // The four fields after the codes.
    const auto first = load_as<Ints>(&a.scale);
    const auto second = load_as<Ints>(&b.scale);
    scale = bits_as<Floats>(__builtin_shufflevector(first, second, 0, 0, 4, 4));
    value_sum = bits_as<Floats>(__builtin_shufflevector(first, second, 1, 1, 5, 5));
    bias = __builtin_shufflevector(first, second, 2, 2, 6, 6);
    first_half_bias = __builtin_shufflevector(first, second, 3, 3, 7, 7);
  }

  int8_t codes[2 * block_size];  // [4][token][8 columns]
  Floats scale, value_sum;
  Ints bias, first_half_bias;
};

// PackedRows, two rows to a vector.
template <Layout L, size_t Vectors>
struct PairedRows {
  static constexpr Layout layout = L;

  template <class Body>
  [[gnu::flatten]] void for_each_block(size_t blocks, const Body& body) {
    rows.for_each_block(blocks, body);
  }

  // Of this quad and the next.
  template <size_t Quad>
  Words codes(size_t v) const {
    const Words first = rows.template codes<Quad>(v / 2);
    const Words second = rows.template codes<Quad + 1>(v / 2);
    return v % 2 == 0 ? __builtin_shufflevector(first, second, 0, 4, 1, 5)
                      : __builtin_shufflevector(first, second, 2, 6, 3, 7);
  }
  Floats scale(size_t v) const { return pair(rows.scale(v / 2), v); }
  Floats minimum(size_t v) const { return pair(rows.minimum(v / 2), v); }
  Floats half_scale(size_t v, size_t half) const { return pair(rows.half_scale(v / 2, half), v); }
  Floats half_minimum(size_t v, size_t half) const { return pair(rows.half_minimum(v / 2, half), v); }

  static Floats pair(Floats factors, size_t v) { return halves(factors, factors, v % 2); }

  PackedRows<NeonDot, L, Vectors / 2> rows;
};

constexpr size_t tile_pairs = 2;

// From [16 pairs of rows][token][row] to [token][32 rows].
void separate_tokens(float* out) {
  Floats sums[strip_rows / 2];
  for (size_t v = 0; v < strip_rows / 2; ++v) sums[v] = NeonDot::load(out + 4 * v);
  for (size_t v = 0; v < strip_rows / 2; v += 2) {
    store(out + 2 * v, halves(sums[v], sums[v + 1], 0));
    store(out + strip_rows + 2 * v, halves(sums[v], sums[v + 1], 1));
  }
}

// As multiply_unpacked does. `tokens` fills whole tiles.
template <Layout L>
void multiply_pairs(const std::byte* strip, const int8_t* table, size_t blocks,
                    const InputBlock* const* inputs, size_t tokens, float* out) {
  constexpr size_t vectors = L.half_blocks ? 2 : 4;
  constexpr size_t tile_rows = 2 * vectors;
  using Unpacked = UnpackedRows<NeonI8mm, unpacked_layout<NeonI8mm>(L), vectors>;
  using Tile = QuantizedTile<NeonI8mm, Unpacked, tile_pairs, InputPair>;
  typename Unpacked::Block unpacked[strip_rows / tile_rows][unpacked_stretch];
  InputPair pairs[tile_pairs][unpacked_stretch];
  const InputPair* const pair_rows[tile_pairs] = {pairs[0], pairs[1]};
  for (size_t first = 0; first < blocks; first += unpacked_stretch) {
    const size_t count = smaller(unpacked_stretch, blocks - first);
    const std::byte* start = strip + panel_bytes<L>(first);
    for (size_t row = 0; row < strip_rows; row += tile_rows) {
      Unpacked::unpack(PairedRows<L, vectors>{{start, table, blocks, row}}, count, unpacked[row / tile_rows]);
    }
    for (size_t token = 0; token < tokens; token += 2 * tile_pairs) {
      prefetch_next_stretch<L>(strip, blocks, first, token, 2 * tile_pairs);
      for (size_t pair = 0; pair < tile_pairs; ++pair) {
        const InputBlock* a = inputs[token + 2 * pair] + first;
        const InputBlock* b = inputs[token + 2 * pair + 1] + first;
        for (size_t i = 0; i < count; ++i) pairs[pair][i].set(a[i], b[i]);
      }
      for (size_t row = 0; row < strip_rows; row += tile_rows) {
        Tile::run(Unpacked(unpacked[row / tile_rows], first), count, pair_rows, 0,
                  out + token * strip_rows + 2 * row, 2 * strip_rows);
      }
    }
  }
  for (size_t token = 0; token < tokens; token += 2) separate_tokens(out + token * strip_rows);
}

void multiply_by_matrices(WeightType type, const std::byte* strip, size_t columns,
                          const InputBlock* const* inputs, size_t tokens, float* out) {
  const size_t paired = tokens < NeonDot::unpack_from_tokens ? 0 : tokens - tokens % (2 * tile_pairs);
  if (paired > 0) {
    with_layout<NeonDot>(type, paired, out, [&]<Layout L>(const int8_t* table) {
      multiply_pairs<L>(strip, table, columns / block_size, inputs, paired, out);
    });
  }
  neon_dot_kernels.multiply_quantized(type, strip, columns, inputs + paired, tokens - paired,
                                      out + paired * strip_rows);
}

}  // namespace

extern constinit const KernelSet::MultiplyQuantized neon_i8mm_multiply = multiply_by_matrices;

}  // namespace bramble
