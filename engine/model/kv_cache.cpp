#include "engine/model/kv_cache.h"

#include <algorithm>
#include <cmath>

#include "engine/kernels/half.h"

namespace bramble {

KvCache::KvCache(const ModelConfig& config, const Share& share)
    : heads_(share.kv_heads.size()),
      head_size_(config.hyper.head_size),
      value_size_(round_up(head_size_, strip_rows)),
      positions_(round_up(config.context, strip_rows)),
      memory_(positions_ * bytes_per_position(config.hyper, share)) {}

size_t KvCache::bytes_per_position(const Hyperparameters& hyper, const Share& share) {
  const size_t per_head = hyper.head_size + round_up(hyper.head_size, strip_rows);
  return hyper.layers * share.kv_heads.size() * per_head * sizeof(uint16_t);
}

KvHead KvCache::head(size_t layer, size_t head) const {
  uint16_t* keys =
      memory_.data<uint16_t>() + (layer * heads_ + head) * positions_ * (head_size_ + value_size_);
  return {keys, keys + positions_ * head_size_, head_size_, positions_};
}

void KvCache::store(size_t layer, size_t head, size_t position, const float* key, const float* value) {
  const KvHead cache = this->head(layer, head);
  uint16_t* keys = cache.keys + position / strip_rows * strip_rows * head_size_ + position % strip_rows;
  uint16_t rounded_key[max_head_size], rounded_value[max_head_size];
  bool has_nan = false;
  for (size_t i = 0; i < cache.head_size; ++i) {
    rounded_key[i] = to_f16(key[i]);
    rounded_value[i] = to_f16(value[i]);
    has_nan |= std::isnan(value[i]);
  }
  // Earlier tokens of the batch multiply this value by zero, so a NaN moves to the key, which they mask.
  if (has_nan) {
    rounded_key[0] = to_f16(NAN);
    std::fill_n(rounded_value, cache.head_size, 0);
  }
  for (size_t i = 0; i < cache.head_size; ++i) keys[i * strip_rows] = rounded_key[i];
  for (size_t i = 0; i < cache.head_size; i += strip_rows) {
    std::copy_n(rounded_value + i, std::min(strip_rows, cache.head_size - i),
                cache.values + i * positions_ + position * strip_rows);
  }
}

}  // namespace bramble
