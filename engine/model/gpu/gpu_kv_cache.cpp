#include "engine/model/gpu/gpu_kv_cache.h"

namespace bramble {

GpuKvCache::GpuKvCache(gpu::Device& device, const AttentionSpec& spec, const ModelConfig& config)
    : device_(device),
      has_window_(spec.window > 0),
      host_(spec, Slice(), config.context, config.batch_size),
      buffer_(device, host_.sequence_bytes()),
      heads_{buffer_.address(), spec.kv_heads, spec.head_size, host_.capacity(), spec.kv_type} {}

// Brings the host's copy of a sequence up to date.
void GpuKvCache::copy_out(size_t sequence) const {
  if (on_card_ != sequence || only_on_card_.size() == 0) return;
  std::byte* memory = host_.open(sequence, only_on_card_.end);
  device_.side_by_side([&] {
    for (const Range bytes : host_.bytes_of(only_on_card_)) {
      device_.download(heads_.memory + bytes.begin, {memory + bytes.begin, bytes.size()});
    }
  });
  device_.finish();
  only_on_card_.begin = only_on_card_.end;
}

const gpu::KvHeads& GpuKvCache::open(const Batch& batch) {
  if (on_card_ != batch.sequence) {
    if (on_card_) copy_out(*on_card_);
    const std::byte* memory = host_.open(batch.sequence, batch.position);
    device_.side_by_side([&] {
      for (const Range bytes : host_.bytes_of({0, batch.position})) {
        device_.upload(heads_.memory + bytes.begin, {memory + bytes.begin, bytes.size()});
      }
    });
    on_card_ = batch.sequence;
    only_on_card_.begin = batch.position;
  }
  only_on_card_.end = batch.position + batch.tokens;
  return heads_;
}

void GpuKvCache::accept(size_t sequence, size_t length) {
  if (on_card_ == sequence) only_on_card_ = only_on_card_.within({0, length});
}

void GpuKvCache::resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) {
  const bool is_cut = sequence == source && (checkpoint == nullptr || !has_window_) && positions > 0;
  if (is_cut && on_card_ == sequence) {
    if (positions < only_on_card_.begin) host_.resume(sequence, sequence, positions, nullptr);
    return accept(sequence, positions);
  }
  if (positions > 0 && sequence != source) copy_out(source);
  if (on_card_ == sequence) on_card_.reset();
  host_.resume(sequence, source, positions, checkpoint);
}

Pages GpuKvCache::checkpoint(size_t sequence) const {
  if (has_window_) copy_out(sequence);
  return host_.checkpoint(sequence);
}

void GpuKvCache::save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
                      std::span<std::byte> out) const {
  copy_out(sequence);
  host_.save(sequence, checkpoint, head, positions, out);
}

void GpuKvCache::load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) {
  copy_out(sequence);
  if (on_card_ == sequence) on_card_.reset();
  host_.load(sequence, head, positions, saved);
}

}  // namespace bramble
