#include "engine/text/grammar/number_syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <tuple>

#include "engine/text/grammar/regex.h"

namespace bramble {
namespace {

using Rule = GrammarBuilder::Rule;

// Always finite as a double.
constexpr std::string_view any_number = R"(^-?(0|[1-9]\d{0,18})(\.\d{1,20})?([eE][+-]?\d{1,2})?$)";

// Enough for 256 bits, and yet a model cannot loop on digits.
constexpr size_t max_long_characters = 80;
// Validators divide in doubles, which hold so many digits exactly.
constexpr size_t max_multiple_digits = 15;

std::string bound_name(const std::optional<NumberRange::Bound>& bound) {
  return bound ? fmt::format("{:a} {}", bound->value, bound->is_exclusive) : "none";
}

// The shortest that rounds to a positive double.
struct Scientific {
  explicit Scientific(double value) {
    std::array<char, 32> buffer{};
    char* end =
        std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, std::chars_format::scientific).ptr;
    char* letter = std::find(buffer.data(), end, 'e');
    mantissa.assign(buffer.data(), letter);
    exponent = std::stoi(std::string(letter + 1, end));
  }

  std::string mantissa;
  int exponent;
};

// Further ways to write the magnitudes from `low` to `high`, the doubles on one side of zero.
class Magnitudes {
 public:
  Magnitudes(GrammarBuilder& builder, double low, double high)
      : builder_(builder), low_(std::max(low, DBL_TRUE_MIN)), high_(high) {}

  Rule whole(uint32_t divisor) { return large(divisor, false); }
  Rule any() { return builder_.choice({large(1, true), small(), scientific()}); }

 private:
  Rule up_to(size_t characters, const Automaton& automaton) {
    return builder_.symbols_of(automaton, characters,
                               [&](const SymbolSet& bytes) { return builder_.one_byte(bytes); });
  }

  // With no upper bound, any that have more digits than the lower one. Doubling that leaves room for
  // rounding.
  Rule large(uint32_t divisor, bool has_fraction) {
    const size_t most = divisor > 1 ? max_multiple_digits : max_long_characters;
    const double exponent = std::floor(std::log10(2 * low_));
    if (high_ < DBL_MAX || exponent + 2 > static_cast<double>(most)) return GrammarBuilder::impossible();
    const auto least = static_cast<uint32_t>(std::max(exponent + 2, 1.0));
    enum class In { whole, point, fraction };
    using State =
        std::tuple<In, uint32_t, uint32_t>;  // and the digits, as far as they matter, and the remainder
    const auto describe = [&](const State& state, const auto& edge) {
      const auto [part, digits, remainder] = state;
      if (part != In::whole) {
        edge({'0', '9'}, State{In::fraction, 0, 0});
        return part == In::fraction;
      }
      if (has_fraction && digits == least) edge({'.', '.'}, State{In::point, 0, 0});
      for (char32_t digit = digits == 0 ? '1' : '0'; digit <= '9'; ++digit) {
        edge({digit, digit},
             State{In::whole, std::min(digits + 1, least), (remainder * 10 + (digit - '0')) % divisor});
      }
      return digits == least && remainder == 0;
    };
    return builder_.shared(fmt::format("large {} {} {}", least, divisor, has_fraction),
                           [&] { return up_to(most, explore(State{}, builder_.effort(), describe)); });
  }

  Rule small() {
    if (low_ > DBL_TRUE_MIN || high_ < 0.1) return GrammarBuilder::impossible();
    return builder_.shared("small", [&] {
      return up_to(max_long_characters, regex_automaton(R"(^0\.0+[1-9]\d*$)", builder_.effort()));
    });
  }

  // A bound limits the mantissa at its own exponent, and not between the two.
  Rule scientific() {
    const Scientific low(low_);
    const Scientific high(high_);
    if (low.exponent == high.exponent) {
      return times_ten(low.mantissa, high.mantissa, low.exponent, low.exponent);
    }
    const std::string nines = "9." + std::string(20, '9');
    std::vector<Rule> options{times_ten(low.mantissa, nines, low.exponent, low.exponent),
                              times_ten("1", nines, low.exponent + 1, high.exponent - 1),
                              times_ten("1", high.mantissa, high.exponent, high.exponent)};
    // As 0.5e-3 and 250e6, if the mantissa is in range too. Else it would tempt a model into a forced
    // exponent.
    for (const int shift : {-1, 1, 2}) {
      if (shift <= low.exponent || shift >= high.exponent) continue;
      const std::string least = shift < 0 ? "0.1" : '1' + std::string(shift, '0');
      const std::string most = shift < 0 ? '0' + nines.substr(1) : std::string(shift, '9') + nines;
      options.push_back(times_ten(least, most, low.exponent + 1 - shift, high.exponent - 1 - shift));
    }
    return builder_.choice(options);
  }

  Rule times_ten(const std::string& least, const std::string& most, int least_exponent, int most_exponent) {
    const Rule mantissa = builder_.shared(fmt::format("decimals {} {}", least, most), [&] {
      return builder_.bytes_of(decimals_between(least, most, builder_.effort()));
    });
    const Rule exponent = builder_.shared(fmt::format("exponent {} {}", least_exponent, most_exponent), [&] {
      const Rule upward = builder_.sequence(
          {builder_.optional(builder_.literal("+")), padded(std::max(least_exponent, 0), most_exponent)});
      const Rule downward =
          builder_.sequence({builder_.literal("-"), padded(std::max(-most_exponent, 1), -least_exponent)});
      return builder_.sequence(
          {builder_.one_byte({{'E', 'E'}, {'e', 'e'}}), builder_.choice({upward, downward})});
    });
    return builder_.sequence({mantissa, exponent});
  }

  // An integer, perhaps after a zero, as C and Python write small exponents.
  Rule padded(int least, int most) {
    if (least > most) return GrammarBuilder::impossible();
    NumberRange range;
    range.raise_minimum({static_cast<long double>(least), false});
    range.lower_maximum({static_cast<long double>(most), false});
    return builder_.sequence(
        {builder_.optional(builder_.literal("0")), number_syntax(builder_, range, true, SchemaUse::strict)});
  }

  GrammarBuilder& builder_;
  double low_;
  double high_;
};

}  // namespace

Rule number_syntax(GrammarBuilder& builder, const NumberRange& range, bool integers_only, SchemaUse use) {
  const std::string name = fmt::format("number {} {} {} {}", bound_name(range.minimum),
                                       bound_name(range.maximum), range.divisor.value_or(0), integers_only);
  const bool is_whole = integers_only || range.divisor;
  const Rule usual = builder.shared(name, [&] {
    const bool is_free = !is_whole && !range.minimum && !range.maximum;
    return builder.bytes_of(is_free ? regex_automaton(any_number, builder.effort())
                                    : number_automaton(range, integers_only, builder.effort()));
  });
  if (use == SchemaUse::strict) return usual;
  return builder.shared("any " + name, [&] {
    const auto further = [&](double low, double high) {
      if (high <= 0 || low > high) return GrammarBuilder::impossible();
      Magnitudes magnitudes(builder, low, high);
      return is_whole ? magnitudes.whole(range.divisor.value_or(1)) : magnitudes.any();
    };
    const auto [low, high] = range.doubles();
    return builder.choice(
        {usual, further(low, high), builder.sequence({builder.literal("-"), further(-high, -low)})});
  });
}

}  // namespace bramble
