// The JSON numbers between two bounds, as an automaton over their bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "engine/text/grammar/automaton.h"

namespace bramble {

struct NumberRange {
  static constexpr uint32_t max_divisor = 1000;

  struct Bound {
    long double value;  // holds any double and any 64-bit integer exactly
    bool is_exclusive;
  };

  // Each keeps the tighter bound.
  void raise_minimum(Bound bound);
  void lower_maximum(Bound bound);
  bool contains(long double value) const;
  // The least and the greatest finite double within the bounds. If there is none, they are out of order.
  std::pair<double, double> doubles() const;

  std::optional<Bound> minimum;
  std::optional<Bound> maximum;
  std::optional<uint32_t> divisor;  // of which the number is a whole multiple
};

// Decimals with no exponent, which stay in the range when they are rounded to a double.
Automaton number_automaton(const NumberRange& range, bool integers_only, Effort& effort);
// The decimals from one to another, exactly. The two have no sign, and no zero at the end of a fraction.
Automaton decimals_between(std::string_view least, std::string_view most, Effort& effort);

}  // namespace bramble
