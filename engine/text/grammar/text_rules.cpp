// GrammarBuilder's rules for whitespace and free text.
#include <algorithm>
#include <optional>

#include "engine/text/grammar/grammar.h"

namespace bramble {
namespace {

constexpr size_t max_indent = 64;

// The longest start of the marker that ends the text, when `byte` follows `matched` bytes of it.
size_t match_after(std::string_view marker, size_t matched, char byte) {
  for (size_t kept = matched + 1; kept-- > 0;) {
    if (marker[kept] == byte && marker.substr(0, matched).ends_with(marker.substr(0, kept))) return kept + 1;
  }
  return 0;
}

// Reads no further than the first occurrence of the marker, and accepts either there or everywhere before.
Automaton search_for(std::string_view marker, bool accepts_at_marker, Effort& effort) {
  return explore(size_t{0}, effort, [&](size_t matched, const auto& edge) {
    if (matched == marker.size()) return accepts_at_marker;
    for (char32_t byte = 0; byte < 256; ++byte) {
      edge({byte, byte}, match_after(marker, matched, static_cast<char>(byte)));
    }
    return !accepts_at_marker;
  });
}

}  // namespace

GrammarBuilder::Rule GrammarBuilder::whitespace() {
  return shared("whitespace", [&] {
    const Rule indent = repeat(one_byte({{'\t', '\t'}, {' ', ' '}}), 0, max_indent);
    return sequence({optional(literal(" ")), optional(sequence({repeat(literal("\n"), 1, 2), indent}))});
  });
}

GrammarBuilder::Rule GrammarBuilder::text_through(std::string_view marker) {
  return bytes_of(search_for(marker, true, effort_));
}

GrammarBuilder::Rule GrammarBuilder::text_without(std::string_view marker) {
  return bytes_of(search_for(marker, false, effort_));
}

GrammarBuilder::Rule GrammarBuilder::text_not_starting_with(const std::vector<std::string>& openings) {
  using Start = std::optional<std::string>;  // the text after the whitespace, while it may become an opening
  const auto after = [&](const Start& start, char byte) -> Start {
    if (!start) return start;
    if (start->empty() && std::string_view(" \t\n\r\f\v").find(byte) != std::string_view::npos) return start;
    const std::string longer = *start + byte;
    const auto continues = [&](const std::string& opening) { return opening.starts_with(longer); };
    return std::any_of(openings.begin(), openings.end(), continues) ? Start(longer) : std::nullopt;
  };
  return bytes_of(explore(Start(""), effort_, [&](const Start& start, const auto& edge) {
    if (start && std::find(openings.begin(), openings.end(), *start) != openings.end()) return false;
    for (char32_t byte = 0; byte < 256; ++byte) edge({byte, byte}, after(start, static_cast<char>(byte)));
    return true;
  }));
}

}  // namespace bramble
