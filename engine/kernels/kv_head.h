// How one KV head's keys and values lie in memory. Both are strips, much as in layout.h: the keys with
// positions as rows, and the values with positions as columns.
//
//         keys, for each 32 positions          values, for each 32 channels and then each 32 positions
//   f16   [head_size][32 positions]            [32 positions][32 channels]
//   q8    a strip of Q8_0, padded with zeros   int8 [8 quads][32 channels][4 positions]
//
// A q8 value has one scale for all its channels, which attention can then apply to the position's weight.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bramble {

enum class KvType : uint32_t { f16, q8 };

struct KvHead {
  std::byte* keys;
  std::byte* values;
  size_t head_size;
  // Position p lies at p % capacity. If that wraps, the capacity is a multiple of attention_segment.
  size_t capacity;
  KvType type = KvType::f16;
  float* value_scales = nullptr;  // [capacity], for q8, whose capacity is a multiple of 32
};

}  // namespace bramble
