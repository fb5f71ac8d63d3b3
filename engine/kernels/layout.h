// How weights lie in memory for the kernels: output rows side by side, one per vector lane.
//
// A matrix is a sequence of strips of 32 rows. A float strip is [even columns][32 rows] and then the same for
// the odd ones, since a Zen 3 reads two streams a sixth faster than one.
// A quantised strip is two panels of 16 rows, and a panel is a sequence of groups of 1 or 8 blocks:
//
//   group: f16 or int8 scale[16 rows], f16 minimum[16 rows] if any, then its blocks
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

// weight = scale * sub_scale * (value - offset) + minimum * sub_minimum, where a value is a code or what it
// stands for in the type's table. Each distinct layout adds seconds to the build of every kernel set.
struct Layout {
  int bits = 0;                 // of a code
  int table_bits = 0;           // of a value, if codes index a table; 8-bit values and codes are signed
  int offset = 0;               // zero or a power of two
  bool minimum = false;         // as in Q4_1
  size_t group_blocks = 1;      // 8 for types with sub-scales
  bool half_blocks = false;     // a sub-scale per 16 columns; any sub-minimum is its high nibble
  bool odd_sub_scales = false;  // both halves' sub-scales share a byte: nibble n stands for 2n + 1
  bool exponent = false;        // the scale is an int8 n that stands for 2^n, a range that f16 lacks

  constexpr int value_bits() const { return table_bits > 0 ? table_bits : bits; }
  constexpr int low_bits() const { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }
  constexpr size_t header_bytes() const { return (exponent ? 1 : minimum ? 4 : 2) * panel_rows; }
  constexpr size_t sub_scale_bytes() const {
    return group_blocks == 1 ? 0 : ((half_blocks && !odd_sub_scales) || minimum ? 2 : 1) * panel_rows;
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
      return {.bits = 4, .table_bits = 8};
    case WeightType::iq4_xs:
      return {.bits = 4, .table_bits = 8, .group_blocks = 8};
    case WeightType::iq3_s:
      return {.bits = 4, .table_bits = 5, .offset = 16, .group_blocks = 8};
    case WeightType::iq3_xxs:
      return {.bits = 4, .table_bits = 6, .offset = 32, .group_blocks = 8};
    case WeightType::iq2_s:
    case WeightType::iq2_xs:
    case WeightType::iq2_xxs:
    case WeightType::iq1_m:
    case WeightType::iq1_s:
      return {.bits = 3,
              .table_bits = 7,
              .offset = 64,
              .group_blocks = 8,
              .half_blocks = true,
              .odd_sub_scales = true};
    case WeightType::mxfp4:
      return {.bits = 4, .table_bits = 5, .offset = 16, .exponent = true};
    default:
      return {};
  }
}

// What a type's codes stand for, as its format fixes it: unit * values[code].
struct alignas(16) CodeTable {
  int8_t values[16] = {};
  float unit = 1;  // a power of two, so that a product can be multiplied by it last, and exactly
};

constexpr CodeTable code_table_of(WeightType type) {
  switch (type) {
    case WeightType::iq4_nl:
    case WeightType::iq4_xs:
      return {{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}};
    case WeightType::iq3_s:
      return {{1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15}};
    case WeightType::iq3_xxs:
      return {{2, 6, 10, 14, 18, 22, 26, 31, -2, -6, -10, -14, -18, -22, -26, -31}, 0.5F};
    case WeightType::iq2_s:
    case WeightType::iq2_xs:
    case WeightType::iq2_xxs:
      return {{8, 25, 43, 0, -8, -25, -43, 0}, 0.125F};
    case WeightType::iq1_m:
    case WeightType::iq1_s:  // -1, 0 or 1; the sign is that of an eighth which is added
      return {{-7, 1, 9, 0, -9, -1, 7, 0}, 0.125F};
    case WeightType::mxfp4:
      return {{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}};
    default:
      return {};
  }
}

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
    TypeTag<q3_k>{}, TypeTag<q4_k>{}, TypeTag<q5_k>{}, TypeTag<q6_k>{}, TypeTag<iq4_nl>{}, TypeTag<iq4_xs>{},
    TypeTag<iq3_s>{}, TypeTag<iq3_xxs>{}, TypeTag<iq2_s>{}, TypeTag<iq2_xs>{}, TypeTag<iq2_xxs>{},
    TypeTag<iq1_m>{}, TypeTag<iq1_s>{}, TypeTag<mxfp4>{});
}

}  // namespace bramble
