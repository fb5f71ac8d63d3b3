#include "engine/model/kv_cache.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "engine/kernels/half.h"

namespace bramble {

KvCache::KvCache(const ModelConfig& config, const Share& share)
    : layers_(config.hyper.layers),
      heads_(share.kv_heads.size()),
      head_size_(config.hyper.head_size),
      value_size_(round_up(head_size_, strip_rows)),
      positions_(round_up(config.context, strip_rows)),
      positions_in_all_(config.context + config.spare_positions),
      selected_(&resize(0, 0)) {}

size_t KvCache::bytes_per_position(const Hyperparameters& hyper, const Share& share) {
  const size_t per_head = hyper.head_size + round_up(hyper.head_size, strip_rows);
  return hyper.layers * share.kv_heads.size() * per_head * sizeof(uint16_t);
}

KvCache::Sequence& KvCache::resize(size_t sequence, size_t held) {
  size_t others = 0;
  for (const Sequence& other : sequences_) others += other.held;
  if (sequence >= max_sequences || others - sequences_[sequence].held + held > positions_in_all_) {
    throw std::invalid_argument("a sequence does not fit the KV cache");
  }
  Sequence& resized = sequences_[sequence];
  if (resized.memory.size() == 0) {
    resized.memory = Pages(layers_ * heads_ * positions_ * (head_size_ + value_size_) * sizeof(uint16_t));
  }
  resized.held = held;
  return resized;
}

KvHead KvCache::head_of(const Sequence& sequence, size_t index) const {
  uint16_t* keys = sequence.memory.data<uint16_t>() + index * positions_ * (head_size_ + value_size_);
  return {keys, keys + positions_ * head_size_, head_size_, positions_};
}

// A sequence's memory is runs that each grow with the positions. Calls visit(offset, used, capacity) for
// each, in elements.
template <class Visit>
void KvCache::for_each_run(size_t positions, const Visit& visit) const {
  size_t offset = 0;
  const auto run = [&](size_t per_position) {
    visit(offset, round_up(positions, strip_rows) * per_position, positions_ * per_position);
    offset += positions_ * per_position;
  };
  for (size_t index = 0; index < layers_ * heads_; ++index) {
    run(head_size_);
    for (size_t i = 0; i < value_size_; i += strip_rows) run(strip_rows);
  }
}

void KvCache::keep(size_t sequence, size_t source, size_t positions) {
  if (source >= max_sequences || positions > sequences_[source].held) {
    throw std::invalid_argument("a sequence lacks the positions that are to be kept");
  }
  auto* target = resize(sequence, positions).memory.data<uint16_t>();
  const auto* kept = sequences_[source].memory.data<uint16_t>();
  if (positions == 0) {
    return Pages::release(target, target + sequences_[sequence].memory.size() / sizeof *target);
  }
  for_each_run(positions, [&](size_t offset, size_t used, size_t capacity) {
    if (sequence != source) std::copy_n(kept + offset, used, target + offset);
    Pages::release(target + offset + used, target + offset + capacity);
  });
}

void KvCache::select(size_t sequence, size_t end) {
  selected_ = &resize(sequence, sequence < max_sequences ? std::max(sequences_[sequence].held, end) : end);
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
