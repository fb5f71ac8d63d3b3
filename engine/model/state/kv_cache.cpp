#include "engine/model/state/kv_cache.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/kernels/half.h"

namespace bramble {
namespace {

uint16_t& key_at(const KvHead& head, size_t position, size_t i) {
  position %= head.capacity;
  return head.keys[(position / strip_rows * head.head_size + i) * strip_rows + position % strip_rows];
}

uint16_t& value_at(const KvHead& head, size_t position, size_t i) {
  return head
      .values[(i / strip_rows * head.capacity + position % head.capacity) * strip_rows + i % strip_rows];
}

// `entry` is [key, value][head_size].
void write_position(const KvHead& head, size_t position, const uint16_t* entry) {
  const size_t size = head.head_size;
  uint16_t* keys = &key_at(head, position, 0);
  for (size_t i = 0; i < size; ++i) keys[i * strip_rows] = entry[i];
  for (size_t i = 0; i < size; i += strip_rows) {
    std::copy_n(entry + size + i, std::min(strip_rows, size - i), &value_at(head, position, i));
  }
}

void read_position(const KvHead& head, size_t position, uint16_t* entry) {
  const size_t size = head.head_size;
  const uint16_t* keys = &key_at(head, position, 0);
  for (size_t i = 0; i < size; ++i) entry[i] = keys[i * strip_rows];
  for (size_t i = 0; i < size; i += strip_rows) {
    std::copy_n(&value_at(head, position, i), std::min(strip_rows, size - i), entry + size + i);
  }
}

}  // namespace

KvCache::KvCache(const AttentionSpec& spec, const Slice& slice, size_t context, size_t batch_size)
    : own_(slice.serving(spec.kv_heads, spec.heads / spec.kv_heads)),
      head_size_(spec.head_size),
      value_size_(round_up(head_size_, strip_rows)),
      window_(spec.window),
      capacity_(std::min(round_up(context, strip_rows),
                         window_ > 0 ? ring_positions(window_, batch_size) : SIZE_MAX)) {}

// A batch is stored whole before its first token attends.
size_t KvCache::ring_positions(size_t window, size_t batch_size) {
  return round_up(window + batch_size - 1, attention_segment);
}

size_t KvCache::head_bytes_per_position(size_t head_size) {
  return (head_size + round_up(head_size, strip_rows)) * sizeof(uint16_t);
}

void KvCache::open(size_t sequence, size_t end) {
  touched_[sequence] = std::max(touched_[sequence], end);
  Pages& memory = sequences_[sequence];
  if (memory.size() == 0) memory = Pages(own_.size() * capacity_ * head_bytes_per_position(head_size_));
}

KvHead KvCache::head_in(const Pages& memory, size_t head) const {
  uint16_t* keys = memory.data<uint16_t>() + (head - own_.begin) * capacity_ * (head_size_ + value_size_);
  return {keys, keys + capacity_ * head_size_, head_size_, capacity_};
}

void KvCache::store(size_t sequence, size_t head, size_t position, const float* key, const float* value) {
  uint16_t entry[2 * max_head_size];
  const size_t size = head_size_;
  uint32_t nans = 0;  // counted, so that the loop becomes vector code
  for (size_t i = 0; i < size; ++i) {
    entry[i] = to_f16(key[i]);
    entry[size + i] = to_f16(value[i]);
    nans += std::isnan(value[i]) ? 1 : 0;
  }
  // Earlier tokens of the batch multiply this value by zero, so a NaN moves to the key, which they mask.
  if (nans > 0) {
    entry[0] = to_f16(NAN);
    std::fill_n(entry + head_size_, head_size_, 0);
  }
  write_position(this->head(sequence, head), position, entry);
}

void KvCache::resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) {
  if (positions == 0) {
    sequences_[sequence] = Pages();
    touched_[sequence] = 0;
  } else if (window_ == 0) {
    cut(sequence, source, positions);
  } else if (checkpoint != nullptr || sequence != source) {
    sequences_[sequence].assign(checkpoint != nullptr ? *checkpoint : sequences_[source]);
  }
}

void KvCache::cut(size_t sequence, size_t source, size_t positions) {
  // A draft model goes back a few positions at every step, which is not worth the system calls.
  if (sequence == source && touched_[sequence] <= round_up(positions, page_positions)) return;
  open(sequence, positions);
  touched_[sequence] = positions;
  // A sequence's memory is runs that each grow with the positions: a head's keys, and each strip of its
  // values.
  auto* target = sequences_[sequence].data<uint16_t>();
  const auto* kept = sequences_[source].data<uint16_t>();
  const auto keep_run = [&](size_t per_position) {
    const size_t used = round_up(positions, strip_rows) * per_position;
    if (sequence != source) std::copy_n(kept, used, target);
    Pages::release(target + used, target + capacity_ * per_position);
    kept += capacity_ * per_position;
    target += capacity_ * per_position;
  };
  for (size_t head = 0; head < own_.size(); ++head) {
    keep_run(head_size_);
    for (size_t i = 0; i < value_size_; i += strip_rows) keep_run(strip_rows);
  }
}

void KvCache::save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
                   std::span<std::byte> out) const {
  const KvHead cache =
      head_in(checkpoint != nullptr && window_ > 0 ? *checkpoint : sequences_[sequence], head);
  for (size_t position = positions.begin; position < positions.end; ++position) {
    uint16_t entry[2 * max_head_size];
    read_position(cache, position, entry);
    const size_t bytes = 2 * head_size_ * sizeof(uint16_t);
    std::memcpy(&out[(position - positions.begin) * bytes], entry, bytes);
  }
}

void KvCache::load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) {
  open(sequence, positions.end);
  for (size_t position = positions.begin; position < positions.end; ++position) {
    uint16_t entry[2 * max_head_size];
    const size_t bytes = 2 * head_size_ * sizeof(uint16_t);
    std::memcpy(entry, &saved[(position - positions.begin) * bytes], bytes);
    write_position(this->head(sequence, head), position, entry);
  }
}

}  // namespace bramble
