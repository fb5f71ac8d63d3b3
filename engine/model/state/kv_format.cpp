#include "engine/model/state/kv_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/kernels/half.h"
#include "engine/kernels/multiples.h"

namespace bramble {
namespace {

constexpr Layout key_layout = layout_of(WeightType::q8_0);

// Rounds as KernelSet::quantize does, and returns the scale. That is NaN unless all values are finite.
float round_to_bytes(const float* values, size_t count, int8_t* codes) {
  int32_t largest_bits = 0;  // magnitudes order as their bits do, with NaN on top
  for (size_t i = 0; i < count; ++i) {
    largest_bits = std::max(largest_bits, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  }
  const auto largest = std::bit_cast<float>(largest_bits);
  if (!std::isfinite(largest)) return NAN;
  const float inverse = largest > 1e-30F ? 127 / largest : 0;
  for (size_t i = 0; i < count; ++i) {
    codes[i] = static_cast<int8_t>(std::bit_cast<int32_t>(values[i] * inverse + 0x1.8p23F));
  }
  return largest / 127;
}

}  // namespace

KvFormat::KvFormat(KvType type, size_t head_size)
    : type_(type), size_(head_size), strips_(divide_up(head_size, strip_rows)) {}

size_t KvFormat::entry_bytes() const {
  return type_ == KvType::q8 ? position_bytes() : 2 * key_bytes();
}

size_t KvFormat::key_bytes() const {
  return type_ == KvType::q8 ? strips_ * key_layout.group_bytes() / panel_rows : size_ * sizeof(uint16_t);
}

KvHead KvFormat::head_at(std::byte* memory, size_t capacity) const {
  std::byte* values = memory + capacity * key_bytes();
  std::byte* scales = values + capacity * strips_ * value_strip_bytes();
  return {memory, values, size_, capacity, type_, reinterpret_cast<float*>(scales)};
}

// Earlier tokens of a batch multiply a value by zero, so its NaN moves to the key, which they mask.
void KvFormat::encode(const float* key, const float* value, std::byte* entry) const {
  type_ == KvType::q8 ? encode_q8(key, value, entry) : encode_f16(key, value, entry);
}

void KvFormat::encode_f16(const float* key, const float* value, std::byte* entry) const {
  uint16_t halves[2 * max_head_size];
  const size_t size = size_;
  uint32_t nans = 0;  // counted, so that the loop becomes vector code
  for (size_t i = 0; i < size; ++i) {
    halves[i] = to_f16(key[i]);
    halves[size + i] = to_f16(value[i]);
    nans += std::isnan(value[i]) ? 1 : 0;
  }
  if (nans > 0) {
    halves[0] = to_f16(NAN);
    std::fill_n(halves + size, size, 0);
  }
  std::memcpy(entry, halves, entry_bytes());
}

void KvFormat::encode_q8(const float* key, const float* value, std::byte* entry) const {
  const size_t padded = strips_ * strip_rows;
  auto* codes = reinterpret_cast<int8_t*>(entry);
  std::fill_n(codes, 2 * padded, 0);
  uint16_t key_scales[max_head_size / block_size];
  for (size_t i = 0; i < size_; i += block_size) {
    key_scales[i / block_size] = to_f16(round_to_bytes(key + i, std::min(block_size, size_ - i), codes + i));
  }
  float value_scale = round_to_bytes(value, size_, codes + padded);
  if (std::isnan(value_scale)) {
    key_scales[0] = to_f16(NAN);
    value_scale = 0;
  }
  std::memcpy(entry + 2 * padded, &value_scale, sizeof value_scale);
  std::memcpy(entry + 2 * padded + sizeof value_scale, key_scales, strips_ * sizeof(uint16_t));
}

// Calls copy(place in the cache, bytes) for the parts of an entry, in their order.
template <class Copy>
void KvFormat::for_each_field(const KvHead& head, size_t position, const Copy& copy) const {
  const size_t slot = position % head.capacity;
  const size_t size = size_;
  const size_t strips = strips_;
  const size_t strip_stride = head.capacity * value_strip_bytes();
  if (type_ == KvType::f16) {
    std::byte* key = head.keys + slot / strip_rows * strip_rows * key_bytes() + slot % strip_rows * 2;
    for (size_t i = 0; i < size; ++i) copy(key + i * strip_rows * 2, 2);
    std::byte* value = head.values + slot * value_strip_bytes();
    for (size_t i = 0; i < size; i += strip_rows, value += strip_stride) {
      copy(value, 2 * std::min(strip_rows, size - i));
    }
    return;
  }
  std::byte* panel = head.keys + slot / panel_rows * panel_rows * key_bytes();
  for (size_t block = 0; block < strips; ++block) {
    std::byte* lines = panel + block * key_layout.group_bytes() + key_layout.header_bytes();
    for (size_t quad = 0; quad < block_size / 4; ++quad) {
      copy(lines + quad * line_bytes + slot % panel_rows * 4, 4);
    }
  }
  std::byte* value = head.values + slot / 4 * 4 * strip_rows + slot % 4;
  for (size_t strip = 0; strip < strips; ++strip, value += strip_stride) {
    for (size_t i = 0; i < strip_rows; ++i) copy(value + 4 * i, 1);
  }
  copy(head.value_scales + slot, sizeof(float));
  for (size_t block = 0; block < strips; ++block) {
    copy(panel + block * key_layout.group_bytes() + slot % panel_rows * 2, 2);
  }
}

void KvFormat::write(const KvHead& head, size_t position, const std::byte* entry) const {
  for_each_field(head, position, [&](void* field, size_t bytes) {
    std::memcpy(field, entry, bytes);
    entry += bytes;
  });
}

void KvFormat::read(const KvHead& head, size_t position, std::byte* entry) const {
  for_each_field(head, position, [&](const void* field, size_t bytes) {
    std::memcpy(entry, field, bytes);
    entry += bytes;
  });
}

}  // namespace bramble
