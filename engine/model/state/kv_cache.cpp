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

// A sequence's memory is runs that each grow with the positions: a head's keys, each strip of its values, and
// their scales. Calls visit(where one starts, its bytes for each position).
template <class Visit>
void KvCache::for_each_run(const Visit& visit) const {
  size_t start = 0;
  const auto next = [&](size_t per_position) {
    if (per_position > 0) visit(start, per_position);
    start += capacity_ * per_position;
  };
  for (size_t head = 0; head < own_.size(); ++head) {
    next(format_.key_bytes());
    for (size_t i = 0; i < format_.value_strips(); ++i) next(format_.value_strip_bytes());
    next(format_.scale_bytes());
  }
}

std::vector<Range> KvCache::bytes_of(Range positions) const {
  const size_t first = positions.begin / strip_rows * strip_rows;
  const Range slots = Range{0, round_up(positions.end, strip_rows) - first}.plus(first % capacity_);
  if (slots.end > capacity_) return {{0, sequence_bytes()}};
  std::vector<Range> parts;
  for_each_run(
      [&](size_t start, size_t per_position) { parts.push_back(slots.times(per_position).plus(start)); });
  return parts;
}

std::byte* KvCache::open(size_t sequence, size_t end) {
  touched_[sequence] = std::max(touched_[sequence], end);
  Pages& memory = sequences_[sequence];
  if (memory.size() == 0) memory = Pages(sequence_bytes());
  return memory.data();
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
  std::byte* target = open(sequence, positions);
  touched_[sequence] = positions;
  for_each_run([&](size_t start, size_t per_position) {
    const size_t used = round_up(positions, strip_rows) * per_position;
    if (sequence != source) std::copy_n(sequences_[source].data() + start, used, target + start);
    Pages::release(target + start + used, target + start + capacity_ * per_position);
  });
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
