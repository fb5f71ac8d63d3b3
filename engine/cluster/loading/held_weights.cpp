#include "engine/cluster/loading/held_weights.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace bramble {
namespace {

// Compared beside the id, so that no claim of a peer can make the kernels read past the weights.
std::vector<size_t> layout_of(const ModelConfig& config, const Slice& slice) {
  std::vector<size_t> layout;
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    const Range rows = slice.rows_of(tensor);
    const auto [role, layer, expert] = tensor.id;
    layout.insert(layout.end(),
                  {static_cast<size_t>(role), layer, expert, static_cast<size_t>(config.type_of(tensor.id)),
                   rows.begin, rows.end, tensor.shape.columns, tensor.experts_used});
  }
  layout.insert(layout.end(), {slice.gpu_layers().size(), slice.is_last()});
  for (size_t layer = 0; layer < config.spec.layers.size(); ++layer) {
    layout.push_back(slice.has_mixer_on_gpu(config.spec, layer));
  }
  return layout;
}

}  // namespace

Weights& HeldWeights::prepare(size_t slot, const ModelId& model, const ModelConfig& config,
                              const Slice& slice, uint64_t idle_room) {
  if (slice.uses_gpu() && device_ == nullptr) throw std::invalid_argument("it has no GPU for its layers");
  if (is_complete()) idle_.push_front(std::move(current_.value()));
  current_.reset();
  std::vector<size_t> layout = layout_of(config, slice);
  const auto held = std::ranges::find_if(
      idle_, [&](const Entry& entry) { return entry.model == model && entry.layout == layout; });
  if (held != idle_.end()) {
    current_ = std::move(*held);
    idle_.erase(held);
  }
  if (slice.uses_gpu()) idle_.remove_if([](const Entry& entry) { return entry.gpu_bytes > 0; });
  release_idle(slot);
  trim(idle_room);
  if (!current_) {
    current_ = {.model = model,
                .layout = std::move(layout),
                .weights = std::make_unique<Weights>(config, slice, device_)};
  }
  current_->slot = slot;
  return *current_->weights;
}

// A slice may be empty, and a count of 0 means incomplete.
void HeldWeights::mark_complete() {
  Entry& entry = current_.value();
  entry.bytes = std::max<uint64_t>(entry.weights->memory().size(), 1);
  if (const GpuWeights* on_gpu = entry.weights->on_gpu()) entry.gpu_bytes = on_gpu->bytes();
  count_bytes();
}

void HeldWeights::keep_guest(size_t slot, std::shared_ptr<void> guest, uint64_t bytes, uint64_t unused) {
  release_idle(slot);
  idle_.push_front({.slot = slot, .guest = std::move(guest), .bytes = bytes, .unused = unused});
  count_bytes();
}

std::shared_ptr<void> HeldWeights::guest(size_t slot) {
  const auto found = std::ranges::find(idle_, slot, &Entry::slot);
  if (found == idle_.end()) return nullptr;
  idle_.splice(idle_.begin(), idle_, found);
  return found->guest;
}

bool HeldWeights::holds(size_t slot) const {
  return (is_complete() && current_->slot == slot) || std::ranges::count(idle_, slot, &Entry::slot) > 0;
}

void HeldWeights::trim(uint64_t idle_room) {
  for (auto entry = idle_.begin(); entry != idle_.end();) {
    const uint64_t need = entry->bytes + entry->unused;
    const bool fits = need <= idle_room;
    if (fits) idle_room -= need;
    entry = fits ? std::next(entry) : idle_.erase(entry);
  }
  count_bytes();
}

void HeldWeights::release_idle(size_t slot) {
  idle_.remove_if([&](const Entry& entry) { return entry.slot == slot; });
  count_bytes();
}

bool HeldWeights::release_oldest() {
  if (idle_.empty()) return false;
  release_idle(idle_.back().slot);
  return true;
}

void HeldWeights::release() {
  current_.reset();
  trim(0);
}

void HeldWeights::release_unusable() {
  const auto is_lost = [&](const Entry& entry) { return entry.gpu_bytes > 0 && device_->is_lost(); };
  if (!is_complete() || is_lost(*current_)) current_.reset();
  idle_.remove_if(is_lost);
  count_bytes();
}

void HeldWeights::count_bytes() {
  const auto sum_of = [&](uint64_t Entry::* figure) {
    uint64_t sum = current_ ? (*current_).*figure : 0;
    for (const Entry& entry : idle_) sum += entry.*figure;
    return sum;
  };
  bytes_ = sum_of(&Entry::bytes);
  gpu_bytes_ = sum_of(&Entry::gpu_bytes);
}

}  // namespace bramble
