// 16-bit floats in plain integer code. Vector kernel sets use their own instructions instead.
#pragma once

#include <bit>
#include <cstdint>

namespace bramble {

inline float from_f16(uint16_t half) {
  const uint32_t sign = static_cast<uint32_t>(half & 0x8000U) << 16;
  const uint32_t magnitude = half & 0x7FFFU;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | (magnitude < 0x400U ? subnormal : normal));
}

inline float from_bf16(uint16_t half) {
  return std::bit_cast<float>(static_cast<uint32_t>(half) << 16);
}

// Rounds to nearest even and saturates at 65504. NaN stays NaN.
inline uint16_t to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFFU;
  const uint32_t normal = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  // A float near 0.5 has the spacing of f16 subnormals, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  // With a condition in place of the mask, the compiler would not make vector code of a loop over this.
  const uint32_t is_small = 0U - static_cast<uint32_t>(magnitude < 0x38800000U);
  uint32_t half = (subnormal & is_small) | (normal & ~is_small);
  half = half > 0x7BFFU ? 0x7BFFU : half;
  half = magnitude > 0x7F800000U ? 0x7E00U : half;
  return static_cast<uint16_t>(((bits >> 16) & 0x8000U) | half);
}

}  // namespace bramble
