// Sets of bytes or of code points.
#pragma once

#include <compare>
#include <initializer_list>
#include <vector>

namespace bramble {

constexpr char32_t last_code_point = 0x10FFFF;

class SymbolSet {
 public:
  struct Range {
    char32_t first;
    char32_t last;  // inclusive
    auto operator<=>(const Range&) const = default;
  };

  SymbolSet() = default;
  SymbolSet(std::initializer_list<Range> ranges);
  // Every code point but the surrogates.
  static SymbolSet characters();

  void add(Range range);
  void add(const SymbolSet& other);
  SymbolSet without(const SymbolSet& other) const;
  SymbolSet within(const SymbolSet& other) const {
    return without(SymbolSet{{0, last_code_point}}.without(other));
  }
  bool contains(char32_t symbol) const;
  // In order, and no two touch.
  const std::vector<Range>& ranges() const { return ranges_; }

  auto operator<=>(const SymbolSet&) const = default;

 private:
  std::vector<Range> ranges_;
};

}  // namespace bramble
