#include "engine/model/read_ahead.h"

#include <algorithm>

#include "engine/cpu/machine.h"

namespace bramble {

// Half the cache, as other data needs some of it too.
ReadAhead::ReadAhead(const KernelSet& kernels, size_t max_ranges)
    : kernels_(kernels), capacity_(largest_cache_bytes() / 2), room_(capacity_) {
  ranges_.reserve(max_ranges);
}

void ReadAhead::clear() {
  ranges_.clear();
  next_ = 0;
  room_ = capacity_;
}

void ReadAhead::add(std::span<const std::byte> range) {
  const size_t bytes = std::min(range.size(), room_);
  if (bytes == 0 || ranges_.size() == ranges_.capacity()) return;
  ranges_.push_back(range.first(bytes));
  room_ -= bytes;
}

bool ReadAhead::step() {
  if (next_ == ranges_.size()) return false;
  std::span<const std::byte>& range = ranges_[next_];
  const size_t bytes = std::min<size_t>(range.size(), 64 << 10);
  kernels_.read_memory(range.data(), bytes, 1);
  range = range.subspan(bytes);
  if (range.empty()) ++next_;
  return true;
}

}  // namespace bramble
