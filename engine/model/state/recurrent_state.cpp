#include "engine/model/state/recurrent_state.h"

#include <algorithm>

namespace bramble {

RecurrentState::RecurrentState(size_t heads, size_t head_floats, const Slice& slice, OnAccept on_accept)
    : head_bytes_(head_floats * sizeof(float)), own_(slice.of(heads, 1)), on_accept_(std::move(on_accept)) {}

const Pages& RecurrentState::open(size_t sequence) {
  Pages& memory = sequences_[sequence];
  if (memory.size() > 0) return memory;
  memory = Pages(own_.size() * head_bytes_);
  // A page that is read first is the kernel's shared one of zeros, and replacing that interrupts every core.
  std::fill_n(memory.data(), memory.size(), std::byte{});
  return memory;
}

void RecurrentState::resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) {
  if (positions == 0) {
    sequences_[sequence] = Pages();
  } else if (checkpoint != nullptr || sequence != source) {
    sequences_[sequence].assign(checkpoint != nullptr ? *checkpoint : sequences_[source]);
  }
}

void RecurrentState::save(size_t sequence, const Pages* checkpoint, size_t head, Range /*positions*/,
                          std::span<std::byte> out) const {
  const Pages& memory = checkpoint != nullptr ? *checkpoint : sequences_[sequence];
  std::copy_n(memory.data() + (head - own_.begin) * head_bytes_, head_bytes_, out.begin());
}

void RecurrentState::load(size_t sequence, size_t head, Range /*positions*/,
                          std::span<const std::byte> saved) {
  std::ranges::copy(saved, open(sequence).data() + (head - own_.begin) * head_bytes_);
}

}  // namespace bramble
