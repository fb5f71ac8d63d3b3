#include "net/link_speed.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <initializer_list>
#include <stdexcept>
#include <utility>

namespace bramble::net {
namespace {

// A full Ethernet frame takes 1,538 bytes of the wire for 1,448 of TCP's payload.
constexpr double payload_bytes_per_bit = 1448.0 / 1538 / 8;

// Negative unless the text is a number and one of the units.
double quantity(std::string_view text, std::initializer_list<std::pair<std::string_view, double>> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  for (const auto& [name, factor] : units) {
    if (error == std::errc() && std::string_view(end, text.data() + text.size()) == name) {
      return number * factor;
    }
  }
  return -1;
}

}  // namespace

LinkSpeed parse_link_speed(std::string_view text) {
  std::string plain;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) plain += static_cast<char>(std::tolower(letter));
  }
  const size_t comma = plain.find(',');
  const double bits = quantity(plain.substr(0, comma), {{"mbit", 1e6}, {"gbit", 1e9}});
  const double delay = quantity(plain.substr(comma + 1), {{"us", 1e-6}, {"ms", 1e-3}});
  if (!(bits >= 1e6 && bits <= 1e12 && delay >= 0 && delay <= 1)) {
    throw std::invalid_argument(
        fmt::format("expected a rate of at least 1mbit and a one-way delay of at most 1000ms, such as "
                    "1gbit,125us, found {:?}",
                    text));
  }
  return {bits * payload_bytes_per_bit, delay};
}

std::string to_string(const LinkSpeed& speed) {
  const double bits = speed.bytes_per_second / payload_bytes_per_bit;
  return fmt::format(
      "{},{:.0f}us",
      bits < 999.5e6 ? fmt::format("{:.0f}mbit", bits / 1e6) : fmt::format("{:.3g}gbit", bits / 1e9),
      speed.delay_seconds * 1e6);
}

}  // namespace bramble::net
