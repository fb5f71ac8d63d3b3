// The stacks of a parse in progress, shared as a graph so that ambiguity does not multiply them.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace bramble {

// A place in a grammar, and what may follow once its node is finished.
struct ParseItem {
  uint32_t node;
  uint32_t position;  // a byte of a literal, a child of a sequence, a state of a machine or a branch
  uint32_t count;     // repetitions, parts, or a machine's steps
  uint32_t nesting;
  uint32_t seen;  // a set of parts: those of an unordered node that have come
  uint32_t then;  // a set of items

  auto operator<=>(const ParseItem&) const = default;
};

// Numbers each distinct set of items or of parts; 0 is the empty one. An item's `then` and `seen` are always
// less than the number of a set that holds it.
class ItemSets {
 public:
  ItemSets();

  // The items are sorted and distinct.
  uint32_t intern(std::span<const ParseItem> items);
  // Valid until the next set is added.
  std::span<const ParseItem> operator[](uint32_t set) const {
    return {items_.data() + begins_[set], items_.data() + begins_[set + 1]};
  }
  // Sorts the items, and makes one of those that differ only in `then`.
  void merge(std::vector<ParseItem>& items);
  // Drops every set that these do not lead to, and renumbers them.
  void keep_only(std::span<uint32_t> sets);

  // A set of parts is stored as items, so that it is shared and dropped as the others are. Item i has the
  // bits of parts 32i to 32i + 31 as its position.
  uint32_t with_part(uint32_t set, uint32_t part);
  bool has_part(uint32_t set, uint32_t part) const {
    const std::span<const ParseItem> words = (*this)[set];
    return part / 32 < words.size() && (words[part / 32].position >> part % 32 & 1) != 0;
  }
  uint32_t count_parts_below(uint32_t set, uint32_t end) const;

  size_t size() const { return begins_.size() - 1; }
  size_t item_count() const { return items_.size(); }

 private:
  size_t slot_of(std::span<const ParseItem> items) const;

  std::vector<ParseItem> items_;
  std::vector<uint32_t> begins_;  // of each set in `items_`, and the end of the last
  std::vector<uint32_t> slots_;   // an open hash table of sets; its size is a power of two
  std::vector<ParseItem> united_;
};

}  // namespace bramble
