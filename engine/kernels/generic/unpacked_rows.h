// Some rows of a quantised strip as bytes and float scales, so that a batch unpacks them only once.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/generic/packed_rows.h"

namespace bramble {
namespace {

// Blocks to unpack at a time: about 20 KiB, of the 32 KiB in a Cortex-A72's first cache.
constexpr size_t unpacked_stretch = 16;

// Two lines of each panel for each token, so that no tile waits for memory. After a strip comes the next.
template <Layout L>
[[gnu::always_inline]] inline void prefetch_next_stretch(const std::byte* strip, size_t blocks,
                                                         size_t first_block, size_t token, size_t tokens) {
  const size_t panel = panel_bytes<L>(blocks);
  const size_t next_block = first_block + unpacked_stretch;
  const std::byte* next = strip + (next_block < blocks ? panel_bytes<L>(next_block) : 2 * panel);
  const size_t end = smaller(panel_bytes<L>(unpacked_stretch), (token + tokens) * 2 * line_bytes);
  for (size_t i = token * 2 * line_bytes; i < end; i += line_bytes) {
    __builtin_prefetch(next + i, 0, 2);
    __builtin_prefetch(next + panel + i, 0, 2);
  }
}

// All types that agree in this share one tile's code.
template <class Isa>
consteval Layout unpacked_layout(Layout packed) {
  const int offset = Isa::needs_unsigned_codes ? packed.offset : 0;
  const int magnitude_bits = packed.value_bits() - (packed.offset > offset ? 1 : 0);
  const int bits = larger(magnitude_bits, packed.half_blocks ? 5 : 4);  // fewer would gain nothing
  return {.bits = Isa::sums_in_16_bits ? bits : 8,
          .offset = offset,
          .minimum = packed.minimum,
          .half_blocks = packed.half_blocks};
}

// Reads as PackedRows does.
template <class Isa, Layout L, size_t Vectors>
class UnpackedRows {
 public:
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  static constexpr Layout layout = L;
  static constexpr size_t vectors = Vectors;
  static constexpr size_t steps = block_size / 4 / Isa::dot_quads;

  struct Block {
    Words codes[steps][Vectors];
    Floats scale[Vectors];
    Floats minimum[Vectors];
    Floats half_scales[2][Vectors];
    Floats half_minimums[2][Vectors];
  };

  template <class Packed>
  [[gnu::flatten, gnu::noinline]] static void unpack(Packed rows, size_t blocks, Block* out) {
    rows.for_each_block(blocks, [&](size_t index) {
      unrolled<Vectors>([&](auto v) { unpack_vector(rows, v.value, out[index]); });
    });
  }

  UnpackedRows(const Block* blocks, size_t skipped) : skipped_blocks(skipped), block_(blocks) {}

  template <class Body>
  [[gnu::flatten]] void for_each_block(size_t blocks, const Body& body) {
    for (size_t i = 0; i < blocks; ++i, ++block_) body(i);
  }

  template <size_t Quad>
  Words codes(size_t v) const {
    return block_->codes[Quad / Isa::dot_quads][v];
  }
  Floats scale(size_t v) const { return block_->scale[v]; }
  Floats minimum(size_t v) const { return block_->minimum[v]; }
  Floats half_scale(size_t v, size_t half) const { return block_->half_scales[half][v]; }
  Floats half_minimum(size_t v, size_t half) const { return block_->half_minimums[half][v]; }

  size_t skipped_blocks;  // of the rows, before these

 private:
  template <class Packed>
  [[gnu::flatten]] static void unpack_vector(const Packed& rows, size_t v, Block& out) {
    using Bytes = Vector<int8_t, 4 * Isa::lanes>;
    constexpr int8_t offset = Packed::layout.offset - L.offset;
    Words codes[steps];  // all read before any is written, as the compiler fears an overlap
    unrolled<steps>([&](auto step) {
      const Words packed = rows.template codes<step.value * Isa::dot_quads>(v);
      codes[step.value] = bits_as<Words>(bits_as<Bytes>(packed) - offset);
    });
    unrolled<steps>([&](auto step) { out.codes[step.value][v] = codes[step.value]; });
    out.scale[v] = rows.scale(v);
    if constexpr (L.minimum) out.minimum[v] = rows.minimum(v);
    for (size_t half = 0; L.half_blocks && half < 2; ++half) {
      out.half_scales[half][v] = rows.half_scale(v, half);
      if constexpr (L.minimum) out.half_minimums[half][v] = rows.half_minimum(v, half);
    }
  }

  const Block* block_;
};

}  // namespace
}  // namespace bramble
