#include "engine/kernels/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "engine/kernels/file_blocks.h"
#include "engine/kernels/half.h"

namespace bramble {
namespace {

template <WeightType Type>
void dequantize_group(const std::byte* bytes, float* values) {
  constexpr Layout layout = layout_of(Type);
  static constexpr CodeTable table = code_table_of(Type);
  Group group;
  read_group<Type>(bytes, group);
  for (size_t half = 0; half < 2 * layout.group_blocks; ++half) {
    float scale = layout.exponent ? std::ldexp(1.0F, group.exponent) : from_f16(group.scale) * table.unit;
    float minimum = layout.minimum ? from_f16(group.minimum) : 0;
    if constexpr (layout.group_blocks > 1) {
      const size_t sub = layout.half_blocks ? half : half / 2;
      scale *= static_cast<float>(group.sub_scales[sub]);
      if constexpr (layout.minimum) minimum *= static_cast<float>(group.sub_minimums[sub]);
    }
    for (size_t i = 0; i < 16; ++i) {
      const uint8_t code = group.codes[half / 2][half % 2 * 16 + i];
      const int8_t level =
          layout.table_bits > 0 ? table.values[code] : static_cast<int8_t>(code - layout.offset);
      const float value = scale * static_cast<float>(level);
      values[half * 16 + i] = layout.minimum ? value + minimum : value;
    }
  }
}

template <float (*Widen)(uint16_t)>
void widen(const std::byte* bytes, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    uint16_t half = 0;
    std::memcpy(&half, bytes + 2 * i, 2);
    values[i] = Widen(half);
  }
}

void store_f16(float value, std::byte* bytes) {
  const uint16_t half = to_f16(value);
  std::memcpy(bytes, &half, 2);
}

// Compared as integers, which vectorises and lets a NaN win.
float largest_magnitude(const float* values) {
  int32_t largest = 0;
  for (size_t i = 0; i < block_size; ++i) {
    largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  }
  return std::bit_cast<float>(largest);
}

// Scales this small are zero in f16, and their reciprocal could overflow.
bool has_reciprocal(float scale) {
  return std::isfinite(scale) && std::abs(scale) > 1e-30F;
}

// The quantisers round as GGUF's reference does, so that files written here equal those of other tools.
void quantize_q8_0(const float* __restrict values, std::byte* __restrict bytes) {
  const float scale = largest_magnitude(values) / 127;
  store_f16(scale, bytes);
  std::memset(bytes + 2, 0, block_size);
  if (!has_reciprocal(scale)) return;
  const float inverse = 1 / scale;
  for (size_t i = 0; i < block_size; ++i) {
    const float scaled = values[i] * inverse;
    // Ties away from zero: truncate after adding the largest float below one half.
    bytes[2 + i] =
        static_cast<std::byte>(static_cast<int32_t>(scaled + std::copysign(0x1.fffffep-2F, scaled)));
  }
}

void quantize_q4_0(const float* __restrict values, std::byte* __restrict bytes) {
  // The value of largest magnitude gets level -8, the one that has no opposite.
  const float magnitude = largest_magnitude(values);
  const float* extreme =
      std::find_if(values, values + block_size, [&](float v) { return std::abs(v) == magnitude; });
  const float scale = (std::isnan(magnitude) ? magnitude : *extreme) / -8;
  store_f16(scale, bytes);
  std::memset(bytes + 2, 0x88, block_size / 2);
  if (!has_reciprocal(scale)) return;
  const float inverse = 1 / scale;
  const auto code = [&](size_t i) { return std::min(15, static_cast<int32_t>(values[i] * inverse + 8.5F)); };
  for (size_t i = 0; i < 16; ++i) bytes[2 + i] = static_cast<std::byte>(code(i) | code(i + 16) << 4);
}

void quantize_mxfp4(const float* values, std::byte* bytes) {
  static constexpr CodeTable table = code_table_of(WeightType::mxfp4);
  // The largest magnitude comes to lie between 8 and 16 times the scale.
  const int biased_exponent = std::max(0, (std::bit_cast<int32_t>(largest_magnitude(values)) >> 23) - 2);
  const float scale = std::ldexp(1.0F, biased_exponent - 128);
  const auto code = [&](size_t i) {
    const auto error = [&](int8_t level) { return std::abs(scale * static_cast<float>(level) - values[i]); };
    return std::ranges::min_element(table.values, {}, error) - table.values;
  };
  bytes[0] = static_cast<std::byte>(biased_exponent);
  for (size_t i = 0; i < 16; ++i) bytes[1 + i] = static_cast<std::byte>(code(i) | code(i + 16) << 4);
}

}  // namespace

void dequantize(WeightType type, const std::byte* bytes, std::span<float> values) {
  if (type == WeightType::f32) {
    std::copy_n(bytes, values.size_bytes(), reinterpret_cast<std::byte*>(values.data()));
  } else if (type == WeightType::f16) {
    widen<from_f16>(bytes, values);
  } else if (type == WeightType::bf16) {
    widen<from_bf16>(bytes, values);
  }
  const WeightTypeInfo& info = type_info(type);
  visit_quantized(type, [&](auto tag) {
    for (size_t i = 0; i < values.size() / info.block_weights; ++i) {
      dequantize_group<tag.type>(bytes + i * info.block_bytes, &values[i * info.block_weights]);
    }
  });
}

void quantize(WeightType type, std::span<const float> values, std::byte* bytes) {
  const size_t blocks = values.size() / block_size;
  const size_t block_bytes = type_info(type).block_bytes;
  switch (type) {
    case WeightType::f32:
      std::ranges::copy(std::as_bytes(values), bytes);
      break;
    case WeightType::f16:
      for (size_t i = 0; i < values.size(); ++i) store_f16(values[i], bytes + 2 * i);
      break;
    case WeightType::q8_0:
      for (size_t i = 0; i < blocks; ++i) quantize_q8_0(&values[i * block_size], bytes + i * block_bytes);
      break;
    case WeightType::q4_0:
      for (size_t i = 0; i < blocks; ++i) quantize_q4_0(&values[i * block_size], bytes + i * block_bytes);
      break;
    case WeightType::mxfp4:
      for (size_t i = 0; i < blocks; ++i) quantize_mxfp4(&values[i * block_size], bytes + i * block_bytes);
      break;
    default:
      std::abort();
  }
}

}  // namespace bramble
