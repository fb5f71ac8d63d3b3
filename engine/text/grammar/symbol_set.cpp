#include "engine/text/grammar/symbol_set.h"

#include <algorithm>

namespace bramble {

SymbolSet::SymbolSet(std::initializer_list<Range> ranges) {
  for (const Range range : ranges) add(range);
}

SymbolSet SymbolSet::characters() {
  return {{0, 0xD7FF}, {0xE000, last_code_point}};
}

void SymbolSet::add(Range range) {
  const auto begin = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](Range before) { return before.last + 1 < range.first; });
  auto end = begin;
  for (; end != ranges_.end() && end->first <= range.last + 1; ++end) {
    range = {std::min(range.first, end->first), std::max(range.last, end->last)};
  }
  ranges_.insert(ranges_.erase(begin, end), range);
}

void SymbolSet::add(const SymbolSet& other) {
  for (const Range range : other.ranges_) add(range);
}

SymbolSet SymbolSet::without(const SymbolSet& other) const {
  SymbolSet rest;
  for (Range range : ranges_) {
    for (const Range cut : other.ranges_) {
      if (cut.last < range.first || cut.first > range.last) continue;
      if (cut.first > range.first) rest.add({range.first, cut.first - 1});
      range.first = cut.last + 1;
    }
    if (range.first <= range.last) rest.add(range);
  }
  return rest;
}

bool SymbolSet::contains(char32_t symbol) const {
  const auto found =
      std::partition_point(ranges_.begin(), ranges_.end(), [&](Range range) { return range.last < symbol; });
  return found != ranges_.end() && found->first <= symbol;
}

}  // namespace bramble
