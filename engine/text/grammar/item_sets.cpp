#include "engine/text/grammar/item_sets.h"

#include <algorithm>
#include <bit>

namespace bramble {
namespace {

constexpr uint32_t free_slot = UINT32_MAX;

bool same_place(const ParseItem& a, const ParseItem& b) {
  return a.node == b.node && a.position == b.position && a.count == b.count && a.nesting == b.nesting &&
         a.seen == b.seen;
}

}  // namespace

// Set 0 is the empty one, so an item that nothing follows needs no special case.
ItemSets::ItemSets() : begins_{0}, slots_(1024, free_slot) {
  intern({});
}

size_t ItemSets::slot_of(std::span<const ParseItem> items) const {
  uint64_t hash = 0;
  for (const ParseItem& item : items) {
    for (const uint32_t field : {item.node, item.position, item.count, item.seen, item.then}) {
      hash = (hash + field) * 0x9E3779B97F4A7C15;
      hash ^= hash >> 32;
    }
  }
  for (size_t slot = hash;; ++slot) {
    slot &= slots_.size() - 1;
    if (slots_[slot] == free_slot || std::ranges::equal((*this)[slots_[slot]], items)) return slot;
  }
}

uint32_t ItemSets::intern(std::span<const ParseItem> items) {
  if (2 * size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), free_slot);
    for (uint32_t set = 0; set < size(); ++set) slots_[slot_of((*this)[set])] = set;
  }
  uint32_t& set = slots_[slot_of(items)];
  if (set == free_slot) {
    set = static_cast<uint32_t>(size());
    items_.insert(items_.end(), items.begin(), items.end());
    begins_.push_back(static_cast<uint32_t>(items_.size()));
  }
  return set;
}

void ItemSets::merge(std::vector<ParseItem>& items) {
  if (items.size() < 2) return;
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  size_t kept = 0;
  for (size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    ParseItem item = items[begin];
    while (end < items.size() && same_place(item, items[end])) ++end;
    if (end - begin > 1) {
      united_.clear();
      for (size_t index = begin; index < end; ++index) {
        const std::span<const ParseItem> following = (*this)[items[index].then];
        united_.insert(united_.end(), following.begin(), following.end());
      }
      std::sort(united_.begin(), united_.end());
      united_.erase(std::unique(united_.begin(), united_.end()), united_.end());
      item.then = intern(united_);
    }
    items[kept++] = item;
  }
  items.resize(kept);
}

uint32_t ItemSets::with_part(uint32_t set, uint32_t part) {
  united_.assign((*this)[set].begin(), (*this)[set].end());
  while (united_.size() <= part / 32) united_.push_back({.node = static_cast<uint32_t>(united_.size())});
  united_[part / 32].position |= uint32_t{1} << part % 32;
  return intern(united_);
}

uint32_t ItemSets::count_parts_below(uint32_t set, uint32_t end) const {
  uint32_t count = 0;
  for (const ParseItem& word : (*this)[set]) {
    if (32 * word.node >= end) break;
    const uint64_t below = (uint64_t{1} << std::min<uint32_t>(end - 32 * word.node, 32)) - 1;
    count += std::popcount(word.position & below);
  }
  return count;
}

void ItemSets::keep_only(std::span<uint32_t> sets) {
  std::vector<bool> is_needed(size());
  for (const uint32_t set : sets) is_needed[set] = true;
  for (auto set = static_cast<uint32_t>(size()); set-- > 0;) {
    if (!is_needed[set]) continue;
    for (const ParseItem& item : (*this)[set]) is_needed[item.then] = is_needed[item.seen] = true;
  }
  // The new numbers are in the order of the old, so sets stay sorted.
  ItemSets kept;
  std::vector<uint32_t> numbers(size());
  for (uint32_t set = 0; set < size(); ++set) {
    if (!is_needed[set]) continue;
    united_.assign((*this)[set].begin(), (*this)[set].end());
    for (ParseItem& item : united_) {
      item.seen = numbers[item.seen];
      item.then = numbers[item.then];
    }
    numbers[set] = kept.intern(united_);
  }
  for (uint32_t& set : sets) set = numbers[set];
  *this = std::move(kept);
}

}  // namespace bramble
