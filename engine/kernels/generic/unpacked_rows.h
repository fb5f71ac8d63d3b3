// Some rows of a quantised strip as signed bytes and float scales, so that a batch unpacks them only once.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/layout.h"

namespace bramble {
namespace {

// Reads as PackedRows does. All types that agree in `Minimum` and `HalfBlocks` share one tile's code.
template <class Isa, bool Minimum, bool HalfBlocks, size_t Vectors>
class UnpackedRows {
 public:
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  static constexpr Layout layout{.bits = 8, .minimum = Minimum, .half_blocks = HalfBlocks};
  static constexpr size_t vectors = Vectors;

  struct Block {
    Words codes[block_size / 4][Vectors];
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
    return block_->codes[Quad][v];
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
    constexpr int8_t offset = Packed::layout.offset;
    Words quads[block_size / 4];  // all read before any is written, as the compiler fears an overlap
    unrolled<block_size / 4>([&](auto quad) {
      quads[quad.value] = bits_as<Words>(bits_as<Bytes>(rows.template codes<quad.value>(v)) - offset);
    });
    unrolled<block_size / 4>([&](auto quad) { out.codes[quad.value][v] = quads[quad.value]; });
    out.scale[v] = rows.scale(v);
    if constexpr (Minimum) out.minimum[v] = rows.minimum(v);
    for (size_t half = 0; HalfBlocks && half < 2; ++half) {
      out.half_scales[half][v] = rows.half_scale(v, half);
      if constexpr (Minimum) out.half_minimums[half][v] = rows.half_minimum(v, half);
    }
  }

  const Block* block_;
};

}  // namespace
}  // namespace bramble
