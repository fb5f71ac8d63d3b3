#include "engine/model/read_ahead.h"

#include <algorithm>
#include <utility>

#include "engine/cpu/machine.h"

namespace bramble {
namespace {

constexpr size_t most_planned_ranges = 64;
constexpr size_t step_bytes = 128 << 10;
constexpr size_t streams = 4;  // on a Zen 3, 3% more tokens than with one

}  // namespace

// Half the cache, as other data needs some of it too.
ReadAhead::ReadAhead(const KernelSet& kernels, const Weights& weights)
    : kernels_(kernels),
      always_read_(weights.always_read()),
      capacity_(largest_cache_bytes() / 2),
      room_(capacity_) {
  plan_.reserve(most_planned_ranges);
}

void ReadAhead::add_from(const std::byte* next) {
  for (const std::span<const std::byte> range : always_read_) {
    const std::byte* end = range.data() + range.size();
    if (end > next) add({std::max(next, range.data()), end}, true);
  }
}

void ReadAhead::add(std::span<const std::byte> range, bool is_always_read) {
  range = range.first(std::min(range.size(), room_));
  room_ -= range.size();
  if (is_always_read && reached_ > range.data()) {
    range = range.subspan(std::min<size_t>(reached_ - range.data(), range.size()));
  }
  if (!range.empty() && plan_.size() < most_planned_ranges) plan_.push_back({range, is_always_read});
}

void ReadAhead::clear() {
  plan_.clear();
  guess_ = nullptr;
  next_ = 0;
  room_ = capacity_;
}

bool ReadAhead::step() {
  if (guess_) {
    std::exchange(guess_, nullptr)();
    return true;
  }
  if (next_ == plan_.size()) return false;
  auto& [rest, is_always_read] = plan_[next_];
  const size_t bytes = std::min(rest.size(), step_bytes);
  kernels_.read_memory(rest.data(), bytes, streams);
  rest = rest.subspan(bytes);
  if (is_always_read) reached_ = rest.data();
  if (rest.empty()) ++next_;
  return true;
}

}  // namespace bramble
