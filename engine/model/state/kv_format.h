// One position's key and value for one head, as an entry: the form in which they are saved.
//
//   f16   key[head_size], value[head_size]
//   q8    int8 key[padded], int8 value[padded], f32 scale of the value, f16 scale of each 32 of the key
#pragma once

#include <cstddef>

#include "engine/kernels/kernel_set.h"

namespace bramble {

class KvFormat {
 public:
  static constexpr size_t max_entry_bytes = 4 * max_head_size;

  KvFormat(KvType type, size_t head_size);

  size_t entry_bytes() const;
  // For each position, in a cache: the key, 32 channels of the value, its scale, and all of them.
  size_t key_bytes() const;
  size_t value_strip_bytes() const { return type_ == KvType::q8 ? strip_rows : 2 * strip_rows; }
  size_t scale_bytes() const { return type_ == KvType::q8 ? sizeof(float) : 0; }
  size_t position_bytes() const { return key_bytes() + strips_ * value_strip_bytes() + scale_bytes(); }
  size_t value_strips() const { return strips_; }

  // A head's cache, in `capacity` times position_bytes() of memory.
  KvHead head_at(std::byte* memory, size_t capacity) const;

  void encode(const float* key, const float* value, std::byte* entry) const;
  void write(const KvHead& head, size_t position, const std::byte* entry) const;
  void read(const KvHead& head, size_t position, std::byte* entry) const;

 private:
  void encode_f16(const float* key, const float* value, std::byte* entry) const;
  void encode_q8(const float* key, const float* value, std::byte* entry) const;
  template <class Copy>
  void for_each_field(const KvHead& head, size_t position, const Copy& copy) const;

  KvType type_;
  size_t size_;
  size_t strips_;
};

}  // namespace bramble
