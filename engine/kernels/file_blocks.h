// Reads each quantised type's block, as GGUF stores it, into one common form.
#pragma once

#include <cstdint>
#include <cstring>

#include "engine/kernels/layout.h"

namespace bramble {

// One row's part of a Layout group, a byte per code. Fields that the layout lacks are left unset.
struct Group {
  uint16_t scale;    // f16
  uint16_t minimum;  // f16
  int8_t exponent;   // in place of the scale
  int8_t sub_scales[16];
  uint8_t sub_minimums[16];
  uint8_t codes[8][block_size];
};

namespace file_blocks {

inline uint16_t u16(const uint8_t* bytes) {
  return static_cast<uint16_t>(bytes[0] | bytes[1] << 8);
}

// K-quants subtract their minimum.
inline uint16_t negated_f16(const uint8_t* bytes) {
  return u16(bytes) ^ 0x8000U;
}

// 16 bytes hold columns 0 to 15 in their low nibbles and 16 to 31 in their high ones.
inline void nibbles(const uint8_t* __restrict bytes, uint8_t* __restrict codes) {
  for (int i = 0; i < 16; ++i) {
    codes[i] = bytes[i] & 15;
    codes[i + 16] = bytes[i] >> 4;
  }
}

inline void add_fifth_bits(const uint8_t* __restrict bytes, uint8_t* __restrict codes) {
  for (int i = 0; i < 32; ++i) codes[i] |= ((bytes[i / 8] >> (i % 8)) & 1) << 4;
}

// ORs the `index`th field of `Width` bits of 32 bytes into `codes`, from bit `At` up.
template <int Width, int At>
void add_fields(const uint8_t* __restrict bytes, int index, uint8_t* __restrict codes) {
  for (int i = 0; i < 32; ++i) {
    const auto field = static_cast<uint8_t>((bytes[i] >> (index * Width)) & ((1 << Width) - 1));
    codes[i] = static_cast<uint8_t>((At == 0 ? 0 : codes[i]) | field << At);
  }
}

// A plane in which 32 bytes serve 8 / Width consecutive blocks.
template <int Width, int At>
void add_plane(const uint8_t* bytes, Group& group) {
#pragma GCC unroll 8
  for (int block = 0; block < 8; ++block) {
    add_fields<Width, At>(bytes + block * Width / 8 * 32, block % (8 / Width), group.codes[block]);
  }
}

// Q4_K and Q5_K: eight 6-bit sub-scales and sub-minimums in 12 bytes.
inline void six_bit_scales(const uint8_t* bytes, Group& group) {
  for (int i = 0; i < 4; ++i) {
    group.sub_scales[i] = static_cast<int8_t>(bytes[i] & 63);
    group.sub_minimums[i] = bytes[i + 4] & 63;
    group.sub_scales[i + 4] = static_cast<int8_t>((bytes[i + 8] & 15) | (bytes[i] >> 6) << 4);
    group.sub_minimums[i + 4] = static_cast<uint8_t>((bytes[i + 8] >> 4) | (bytes[i + 4] >> 6) << 4);
  }
}

// codes-low[128] codes-high[64] sub-scales[16] scale
inline void read_q6_k(const uint8_t* bytes, Group& group) {
#pragma GCC unroll 8
  for (int block = 0; block < 8; ++block) {
    add_fields<4, 0>(bytes + block / 4 * 64 + block % 2 * 32, block % 4 / 2, group.codes[block]);
  }
  add_plane<2, 4>(bytes + 128, group);
  std::memcpy(group.sub_scales, bytes + 192, 16);
  group.scale = u16(bytes + 208);
}

// codes-high[32] codes-low[64] sub-scales[12] scale
inline void read_q3_k(const uint8_t* bytes, Group& group) {
  add_plane<2, 0>(bytes + 32, group);
  add_plane<1, 2>(bytes, group);
  for (int i = 0; i < 16; ++i) {
    const int low = (bytes[96 + i % 8] >> (i / 8 * 4)) & 15;
    const int high = (bytes[104 + i % 4] >> (i / 4 * 2)) & 3;
    group.sub_scales[i] = static_cast<int8_t>((low | high << 4) - 32);
  }
  group.scale = u16(bytes + 108);
}

// sub-scales and sub-minimums[16] codes[64] scale minimum
inline void read_q2_k(const uint8_t* bytes, Group& group) {
  for (int i = 0; i < 16; ++i) {
    group.sub_scales[i] = static_cast<int8_t>(bytes[i] & 15);
    group.sub_minimums[i] = bytes[i] >> 4;
  }
  add_plane<2, 0>(bytes + 16, group);
  group.scale = u16(bytes + 80);
  group.minimum = negated_f16(bytes + 82);
}

// scale sub-scales-high[2] sub-scales-low[4] codes[128]
inline void read_iq4_xs(const uint8_t* bytes, Group& group) {
  group.scale = u16(bytes);
  for (int block = 0; block < 8; ++block) {
    const int low = (bytes[4 + block / 2] >> (block % 2 * 4)) & 15;
    const int high = (u16(bytes + 2) >> (block * 2)) & 3;
    group.sub_scales[block] = static_cast<int8_t>((low | high << 4) - 32);
    nibbles(bytes + 8 + block * 16, group.codes[block]);
  }
}

// The IQ1 to IQ3 types; see codebook_blocks.cpp.
void read_with_codebook(WeightType type, const uint8_t* bytes, Group& group);

}  // namespace file_blocks

template <WeightType Type>
void read_group(const std::byte* file_block, Group& group) {
  using namespace file_blocks;
  constexpr Layout layout = layout_of(Type);
  const auto* bytes = reinterpret_cast<const uint8_t*>(file_block);
  if constexpr (Type == WeightType::q6_k) {
    read_q6_k(bytes, group);
  } else if constexpr (Type == WeightType::q3_k) {
    read_q3_k(bytes, group);
  } else if constexpr (Type == WeightType::q2_k) {
    read_q2_k(bytes, group);
  } else if constexpr (Type == WeightType::iq4_xs) {
    read_iq4_xs(bytes, group);
  } else if constexpr (Type == WeightType::mxfp4) {  // exponent codes[16]
    group.exponent = static_cast<int8_t>(bytes[0] - 128);
    nibbles(bytes + 1, group.codes[0]);
  } else if constexpr (layout.table_bits > 0 && layout.group_blocks == 8) {
    read_with_codebook(Type, bytes, group);
  } else if constexpr (layout.group_blocks ==
                       8) {  // scale minimum sub-scales[12] [codes-high[32]] codes[128]
    group.scale = u16(bytes);
    group.minimum = negated_f16(bytes + 2);
    six_bit_scales(bytes + 4, group);
    add_plane<4, 0>(bytes + (layout.bits == 5 ? 48 : 16), group);
    if constexpr (layout.bits == 5) add_plane<1, 4>(bytes + 16, group);
  } else if constexpr (layout.bits == 8) {  // scale codes[32]
    group.scale = u16(bytes);
    std::memcpy(group.codes[0], bytes + 2, block_size);
  } else {  // scale [minimum] [codes-high[4]] codes[16]
    group.scale = u16(bytes);
    if constexpr (layout.minimum) group.minimum = u16(bytes + 2);
    bytes += layout.minimum ? 4 : 2;
    nibbles(bytes + (layout.bits == 5 ? 4 : 0), group.codes[0]);
    if constexpr (layout.bits == 5) add_fifth_bits(bytes, group.codes[0]);
  }
}

}  // namespace bramble
