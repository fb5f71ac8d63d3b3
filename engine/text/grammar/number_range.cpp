#include "engine/text/grammar/number_range.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <string>

namespace bramble {
namespace {

using Bound = NumberRange::Bound;

constexpr size_t fraction_digits = 20;  // a double's 17, after up to three zeros

// A magnitude in decimal.
struct Digits {
  std::string whole;
  std::string fraction;  // with no trailing zero
};

Digits digits_of(std::string_view decimal) {
  const size_t point = std::min(decimal.find('.'), decimal.size());
  return {std::string(decimal.substr(0, point)),
          std::string(decimal.substr(std::min(point + 1, decimal.size())))};
}

// For a double, the shortest decimal that rounds to it: no decimal beyond that rounds to this side of it.
Digits digits_of(long double magnitude, bool is_integer) {
  std::array<char, 400> buffer{};
  char* end = buffer.data() + buffer.size();
  const long double value = std::fabs(magnitude);
  end = is_integer
            ? std::to_chars(buffer.data(), end, value, std::chars_format::fixed, 0).ptr
            : std::to_chars(buffer.data(), end, static_cast<double>(value), std::chars_format::fixed).ptr;
  return digits_of(std::string_view(buffer.data(), end));
}

// The least integer or double that a lower bound admits.
long double least_admitted(Bound bound, bool is_integer) {
  const long double value = bound.is_exclusive ? std::nextafter(bound.value, LDBL_MAX) : bound.value;
  if (is_integer) return std::ceil(value);
  const auto rounded = static_cast<double>(value);
  return rounded < value ? std::nextafter(rounded, HUGE_VAL) : rounded;
}

// Follows a number's text, comparing it digit by digit with the ends of the range.
class NumberReader {
 public:
  enum class Part : uint8_t { start, whole, fraction };
  struct State {
    Part part = Part::start;
    bool is_negative = false;
    bool is_zero = false;        // the whole part is, so no digit may follow it
    uint16_t digits = 0;         // in this part
    std::array<int, 2> order{};  // against the least and the greatest magnitude: -1, 0 or 1
    uint32_t remainder = 0;
    auto operator<=>(const State&) const = default;
  };

  NumberReader(long double low, long double high, size_t most_fraction_digits, uint32_t divisor)
      : most_fraction_digits_(most_fraction_digits), divisor_(divisor) {
    const bool is_integer = most_fraction_digits == 0;
    if (high >= 0) ends_[0] = {digits_of(std::max(low, 0.0L), is_integer), digits_of(high, is_integer)};
    const long double nearest = std::min(high, is_integer ? -1.0L : 0.0L);
    if (low < 0) ends_[1] = {digits_of(nearest, is_integer), digits_of(low, is_integer)};
  }

  NumberReader(const Digits& least, const Digits& most)
      : most_fraction_digits_(fraction_digits), divisor_(1) {
    ends_[0] = {least, most};
  }

  Automaton automaton(Effort& effort) const {
    return explore(State{}, effort, [&](const State& state, const auto& edge) {
      for (const char byte : std::string_view("-.0123456789")) {
        if (byte == '.' && most_fraction_digits_ == 0) continue;
        const auto symbol = static_cast<char32_t>(byte);
        if (const auto next = after(state, byte)) edge({symbol, symbol}, *next);
      }
      return accepts(state);
    });
  }

 private:
  std::optional<State> after(State state, char byte) const {
    if (byte == '-') {
      if (state.part != Part::start) return std::nullopt;
      return State{.part = Part::whole, .is_negative = true};
    }
    if (!ends_[state.is_negative]) return std::nullopt;
    if (byte != '.') return after_digit(state, byte);
    if (state.part != Part::whole || state.digits == 0) return std::nullopt;
    return at_point(state);
  }

  bool accepts(State state) const {
    if (state.digits == 0 || state.remainder != 0) return false;
    if (state.part == Part::whole) state = at_point(state);
    const bool stops_short = state.order[0] == 0 && state.digits < end(state, 0).fraction.size();
    return state.order[0] >= 0 && !stops_short && state.order[1] <= 0;
  }

  const Digits& end(const State& state, size_t side) const { return (*ends_[state.is_negative])[side]; }

  std::optional<State> after_digit(State state, char digit) const {
    const bool in_fraction = state.part == Part::fraction;
    if (state.is_zero || state.digits == (in_fraction ? most_fraction_digits_ : end(state, 1).whole.size())) {
      return std::nullopt;
    }
    for (size_t side = 0; side < 2; ++side) {
      const std::string& bound = in_fraction ? end(state, side).fraction : end(state, side).whole;
      const char other = state.digits < bound.size() ? bound[state.digits] : '0';
      if (state.order[side] == 0) state.order[side] = std::clamp(digit - other, -1, 1);
    }
    if (!in_fraction) {
      if (state.digits >= end(state, 0).whole.size()) state.order[0] = 1;
      state.part = Part::whole;
      state.is_zero = state.digits == 0 && digit == '0';
      state.remainder = (state.remainder * 10 + (digit - '0')) % divisor_;
    }
    ++state.digits;
    return state;
  }

  // A shorter whole part is the smaller one, whatever its digits.
  State at_point(State state) const {
    for (size_t side = 0; side < 2; ++side) {
      if (state.digits < end(state, side).whole.size()) state.order[side] = -1;
    }
    return {.part = Part::fraction, .is_negative = state.is_negative, .order = state.order};
  }

  // The least and the greatest magnitude, of the positive numbers and of the negative
  std::array<std::optional<std::array<Digits, 2>>, 2> ends_;
  size_t most_fraction_digits_;
  uint32_t divisor_;
};

size_t zeros_after_point(const std::optional<Bound>& bound) {
  if (!bound || bound->value == 0 || std::fabs(bound->value) >= 1) return 0;
  return static_cast<size_t>(-std::log10(std::fabs(bound->value)));
}

}  // namespace

void NumberRange::raise_minimum(Bound bound) {
  if (!minimum || bound.value > minimum->value || (bound.value == minimum->value && bound.is_exclusive)) {
    minimum = bound;
  }
}

void NumberRange::lower_maximum(Bound bound) {
  if (!maximum || bound.value < maximum->value || (bound.value == maximum->value && bound.is_exclusive)) {
    maximum = bound;
  }
}

bool NumberRange::contains(long double value) const {
  if (minimum && (minimum->is_exclusive ? value <= minimum->value : value < minimum->value)) return false;
  if (maximum && (maximum->is_exclusive ? value >= maximum->value : value > maximum->value)) return false;
  return !divisor || std::fmod(value, static_cast<long double>(*divisor)) == 0;
}

std::pair<double, double> NumberRange::doubles() const {
  const auto least_above = [](const std::optional<Bound>& bound, int sign) {
    if (!bound) return -DBL_MAX;
    return static_cast<double>(least_admitted({sign * bound->value, bound->is_exclusive}, false));
  };
  return {least_above(minimum, 1), -least_above(maximum, -1)};
}

Automaton decimals_between(std::string_view least, std::string_view most, Effort& effort) {
  return NumberReader(digits_of(least), digits_of(most)).automaton(effort);
}

Automaton number_automaton(const NumberRange& range, bool integers_only, Effort& effort) {
  const bool is_integer = integers_only || range.divisor;
  // An open end stops where 64-bit integers do, unless the other end is near that or past it. Multiples stop
  // sooner, since validators divide in doubles and each digit costs a state for every remainder.
  const long double usual = range.divisor ? 999'999'999'999.0L : static_cast<long double>(INT64_MAX);
  const Bound minimum =
      range.minimum.value_or(Bound{std::min(-usual, range.maximum ? 2 * range.maximum->value : 0), false});
  const Bound maximum = range.maximum.value_or(Bound{std::max(usual, 2 * minimum.value), false});
  const long double largest = DBL_MAX;
  const long double low =
      least_admitted({std::max(minimum.value, -largest), minimum.is_exclusive}, is_integer);
  const long double high =
      -least_admitted({-std::min(maximum.value, largest), maximum.is_exclusive}, is_integer);
  if (low > high) return {.states = {{}}};

  const size_t zeros = std::max(zeros_after_point(range.minimum), zeros_after_point(range.maximum));
  const NumberReader reader(low, high, is_integer ? 0 : fraction_digits + zeros, range.divisor.value_or(1));
  return reader.automaton(effort);
}

}  // namespace bramble
