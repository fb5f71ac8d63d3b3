#include "engine/model/state/kv_cache.h"

#include <algorithm>

namespace bramble {

KvCache::KvCache(const AttentionSpec& spec, const Slice& slice, size_t context, size_t batch_size)
    : own_(slice.serving(spec.kv_heads, spec.heads / spec.kv_heads)),
      format_(spec.kv_type, spec.head_size),
      window_(spec.window),
      capacity_(std::min(round_up(context, strip_rows),
                         window_ > 0 ? ring_positions(window_, batch_size) : SIZE_MAX)) {}

// A batch is stored whole before its first token attends.
size_t KvCache::ring_positions(size_t window, size_t batch_size) {
  return round_up(window + batch_size - 1, attention_segment);
}

void KvCache::open(size_t sequence, size_t end) {
  touched_[sequence] = std::max(touched_[sequence], end);
  Pages& memory = sequences_[sequence];
  if (memory.size() == 0) memory = Pages(own_.size() * capacity_ * format_.position_bytes());
}

KvHead KvCache::head_in(const Pages& memory, size_t head) const {
  return format_.head_at(memory.data() + (head - own_.begin) * capacity_ * format_.position_bytes(),
                         capacity_);
}

void KvCache::store(size_t sequence, size_t head, size_t position, const float* key, const float* value) {
  std::byte entry[KvFormat::max_entry_bytes];
  format_.encode(key, value, entry);
  format_.write(this->head(sequence, head), position, entry);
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
  // A sequence's memory is runs that each grow with the positions: a head's keys, each strip of its values,
  // and their scales.
  std::byte* target = sequences_[sequence].data();
  const std::byte* kept = sequences_[source].data();
  const auto keep_run = [&](size_t per_position) {
    const size_t used = round_up(positions, strip_rows) * per_position;
    if (sequence != source) std::copy_n(kept, used, target);
    Pages::release(target + used, target + capacity_ * per_position);
    kept += capacity_ * per_position;
    target += capacity_ * per_position;
  };
  for (size_t head = 0; head < own_.size(); ++head) {
    keep_run(format_.key_bytes());
    for (size_t i = 0; i < format_.value_strips(); ++i) keep_run(format_.value_strip_bytes());
    keep_run(format_.scale_bytes());
  }
}

void KvCache::save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
                   std::span<std::byte> out) const {
  const KvHead cache =
      head_in(checkpoint != nullptr && window_ > 0 ? *checkpoint : sequences_[sequence], head);
  for (size_t position = positions.begin; position < positions.end; ++position) {
    format_.read(cache, position, &out[(position - positions.begin) * format_.entry_bytes()]);
  }
}

void KvCache::load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) {
  open(sequence, positions.end);
  for (size_t position = positions.begin; position < positions.end; ++position) {
    format_.write(this->head(sequence, head), position,
                  &saved[(position - positions.begin) * format_.entry_bytes()]);
  }
}

}  // namespace bramble
