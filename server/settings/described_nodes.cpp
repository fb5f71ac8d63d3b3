#include "server/settings/described_nodes.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/cluster/protocol.h"
#include "engine/io/parsing.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

constexpr uint64_t default_memory = 8'000'000'000;
constexpr uint64_t system_memory = 250'000'000;  // what Raspberry Pi OS Lite leaves unavailable

// Estimates for 4-bit weights on all four cores; docs/pi-estimates.md gives their sources.
constexpr NodeSpeed pi5{
    .decode = 11.3e9, .cached_decode = 25e9, .prefill = 110e9, .attention = 30e9, .cache_bytes = 2 << 20};
constexpr NodeSpeed pi4{
    .decode = 3.8e9, .cached_decode = 10e9, .prefill = 27e9, .attention = 10e9, .cache_bytes = 1 << 20};

NodeSpeed speed_of(std::string_view kind) {
  if (kind == "pi5") return pi5;
  if (kind == "pi4") return pi4;
  const size_t slash = kind.find("gbs/");
  if (slash == std::string_view::npos || !kind.ends_with("gmacs")) {
    throw std::invalid_argument(
        fmt::format("expected pi5, pi4 or speeds such as 20gbs/150gmacs, found {}", quote(kind)));
  }
  kind.remove_suffix(std::string_view("gmacs").size());
  const double decode = 1e9 * parse_number(kind.substr(0, slash), 0.01F, 1e4F);
  const double prefill = 1e9 * parse_number(kind.substr(kind.find('/') + 1), 0.01F, 1e6F);
  return {decode, 2 * decode, prefill, prefill / 4, pi5.cache_bytes};
}

// A comma would end the node.
net::LinkSpeed link_of(std::string_view text) {
  if (std::ranges::count(text, '/') != 1) {
    throw std::invalid_argument(fmt::format("expected a link such as @200mbit/2ms, found {}", quote(text)));
  }
  std::string link(text);
  std::ranges::replace(link, '/', ',');
  return net::parse_link_speed(link);
}

}  // namespace

std::vector<NodeFacts> parse_described_nodes(std::string_view text) {
  std::vector<NodeFacts> nodes;
  for (const std::string& word : parse_words(text)) {
    std::string_view kind = word;
    const size_t times = kind.find_first_not_of("0123456789");
    const bool is_counted = times != std::string_view::npos && kind[times] == 'x';
    const size_t count = is_counted ? parse_integer(kind.substr(0, times), 1, max_ranks) : 1;
    if (is_counted) kind.remove_prefix(times + 1);
    const size_t at = kind.find('@');
    const net::LinkSpeed link =
        at == std::string_view::npos ? net::LinkSpeed{} : link_of(kind.substr(at + 1));
    kind = kind.substr(0, at);
    const size_t colon = kind.find(':');
    const uint64_t memory =
        colon == std::string_view::npos ? default_memory : parse_size(kind.substr(colon + 1));
    kind = kind.substr(0, colon);
    for (size_t i = 0; i < count; ++i) {
      const std::string name = fmt::format("node {} ({})", nodes.size() + 1, kind);
      nodes.push_back({name,
                       {.machine = name, .available_memory = memory - std::min(memory, system_memory)},
                       speed_of(kind),
                       link});
    }
    if (nodes.size() > max_ranks) {
      throw std::invalid_argument(fmt::format("expected at most {} nodes", max_ranks));
    }
  }
  return nodes;
}

}  // namespace bramble
