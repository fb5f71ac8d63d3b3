// How weights lie in memory for the kernels: output rows side by side, one per vector lane.
//
// A matrix is a sequence of strips of 32 rows. A float strip is [column][32 rows].
// A quantised strip is two panels of 16 rows, and a panel is a sequence of groups of 1 or 8 blocks:
//
//   group: f16 scale[16 rows], f16 minimum[16 rows] if any, then its blocks
//   block: int8 sub-scales and sub-minimums [16 rows] if the group has 8 blocks, then the codes
//
// Codes come in lines of [16 rows][4 bytes]. A "quad" is four adjacent columns, the unit of the CPUs' dot
// product instructions. Each byte of a line holds one column of 8 / width consecutive quads, lowest bits
// first. Codes of 3, 5 or 6 bits are split into a plane of low bits and a plane of high bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/weight_type.h"

namespace bramble {

constexpr size_t block_size = 32;  // columns that share an input scale
constexpr size_t strip_rows = 32;
constexpr size_t panel_rows = 16;
constexpr size_t line_bytes = 64;

// weight = scale * sub_scale * (code - offset) + minimum * sub_minimum
struct Layout {
  int bits = 0;              // of a code; 8-bit codes are signed
  int offset = 0;            // zero or a power of two
  bool table = false;        // codes index nonlinear_values
  bool minimum = false;      // as in Q4_1
  size_t group_blocks = 1;   // 8 for types with sub-scales
  bool half_blocks = false;  // a sub-scale per 16 columns; any sub-minimum is its high nibble

  constexpr int low_bits() const { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }
  constexpr size_t header_bytes() const { return (minimum ? 4 : 2) * panel_rows; }
  constexpr size_t sub_scale_bytes() const {
    return group_blocks == 1 ? 0 : (half_blocks || minimum ? 2 : 1) * panel_rows;
  }
  constexpr size_t block_bytes() const { return sub_scale_bytes() + static_cast<size_t>(bits) * line_bytes; }
  constexpr size_t group_bytes() const { return header_bytes() + group_blocks * block_bytes(); }
};

constexpr Layout layout_of(WeightType type) {
  switch (type) {
    case WeightType::q8_0:
      return {.bits = 8};
    case WeightType::q4_0:
      return {.bits = 4, .offset = 8};
    case WeightType::q4_1:
      return {.bits = 4, .minimum = true};
    case WeightType::q5_0:
      return {.bits = 5, .offset = 16};
    case WeightType::q5_1:
      return {.bits = 5, .minimum = true};
    case WeightType::q2_k:
      return {.bits = 2, .minimum = true, .group_blocks = 8, .half_blocks = true};
    case WeightType::q3_k:
      return {.bits = 3, .offset = 4, .group_blocks = 8, .half_blocks = true};
    case WeightType::q4_k:
      return {.bits = 4, .minimum = true, .group_blocks = 8};
    case WeightType::q5_k:
      return {.bits = 5, .minimum = true, .group_blocks = 8};
    case WeightType::q6_k:
      return {.bits = 6, .offset = 32, .group_blocks = 8, .half_blocks = true};
    case WeightType::iq4_nl:
      return {.bits = 4, .table = true};
    case WeightType::iq4_xs:
      return {.bits = 4, .table = true, .group_blocks = 8};
    default:
      return {};
  }
}

// The sixteen values of IQ4_NL and IQ4_XS, fixed by those formats.
alignas(16) constexpr int8_t nonlinear_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                     1,    13,   25,  38,  53,  69,  89,  113};

template <WeightType Type>
struct TypeTag {
  static constexpr WeightType type = Type;
};

// Turns a quantised type known at run time into one known at compile time.
template <class Visitor>
void visit_quantized(WeightType type, const Visitor& visitor) {
  using enum WeightType;
  [&]<WeightType... Types>(TypeTag<Types>... tags) {
    ((type == Types ? visitor(tags) : void()), ...);
  }(TypeTag<q8_0>{}, TypeTag<q4_0>{}, TypeTag<q4_1>{}, TypeTag<q5_0>{}, TypeTag<q5_1>{}, TypeTag<q2_k>{},
    TypeTag<q3_k>{}, TypeTag<q4_k>{}, TypeTag<q5_k>{}, TypeTag<q6_k>{}, TypeTag<iq4_nl>{}, TypeTag<iq4_xs>{});
}

}  // namespace bramble
