#include "engine/text/grammar/string_syntax.h"

#include "engine/text/grammar/regex.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

using Rule = GrammarBuilder::Rule;
using Escapes = Quoting::Escapes;

// After the backslash. A surrogate comes only as half of a pair.
constexpr std::string_view any_escape =
    R"(^(["\\/bfnrt]|u([0-9a-cefA-CEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})"
    R"(|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})$)";

Automaton starting_with(const SymbolSet& first, Effort& effort) {
  return explore(false, effort, [&](bool has_begun, const auto& edge) {
    const SymbolSet next = has_begun ? SymbolSet::characters() : first;
    for (const SymbolSet::Range range : next.ranges()) edge(range, true);
    return has_begun;
  });
}

}  // namespace

Rule StringSyntax::any(size_t least, size_t most) {
  if (!quoting_.outer_close.empty()) return json_string_without_close(least, most);
  const bool is_free = least == 0 && most == GrammarBuilder::unbounded && !is_bare_name();
  if (quoting_.escapes != Escapes::json && !is_free) {
    return matching(at_least(least, builder_.effort()), most);
  }
  std::vector<Rule> parts{builder_.literal(quoting_.open)};
  if (quoting_.escapes == Escapes::none) {
    parts.push_back(builder_.text_through({std::string(quoting_.close)}, 0));
    return builder_.sequence(parts);
  }
  parts.push_back(quoting_.escapes == Escapes::json ? builder_.string_body(any_json_character(), least, most)
                                                    : rest_of_python_string());
  if (quoting_.close.size() > 1) parts.push_back(builder_.literal(quoting_.close.substr(1)));
  return builder_.sequence(parts);
}

Rule StringSyntax::matching(const Automaton& characters, size_t most) {
  Effort& effort = builder_.effort();
  std::optional<Automaton> writable;
  if (!quoting_.excluded().empty()) {
    writable =
        intersect(characters, search_for({std::string(quoting_.excluded())}, std::nullopt, effort), effort);
    if (is_bare_name()) writable = intersect(*writable, starting_with(first_of_bare_names(), effort), effort);
  }
  const auto spell = [this](const SymbolSet& set) { return character(set); };
  return builder_.sequence({builder_.literal(quoting_.open),
                            builder_.symbols_of(writable ? *writable : characters, most, spell),
                            builder_.literal((is_untyped() ? "\n" : "") + std::string(quoting_.close))});
}

Rule StringSyntax::exactly(std::string_view text, size_t skipped) {
  if (is_bare_name() && (text.empty() || !first_of_bare_names().contains(read_utf8(text, 0).code))) {
    return GrammarBuilder::impossible();
  }
  const auto whole = is_untyped() ? in_quotes(std::string(text) + '\n', quoting_) : in_quotes(text, quoting_);
  return whole ? builder_.literal(std::string_view(*whole).substr(skipped)) : GrammarBuilder::impossible();
}

SymbolSet StringSyntax::escaped_characters() const {
  if (quoting_.escapes == Escapes::none) return {};
  const char32_t quote = static_cast<uint8_t>(quoting_.close[0]);
  return {{0, 0x1F}, {quote, quote}, {'\\', '\\'}};
}

Rule StringSyntax::any_json_escape() {
  return builder_.shared("any escape", [&] {
    return builder_.sequence(
        {builder_.literal("\\"), builder_.bytes_of(regex_automaton(any_escape, builder_.effort()))});
  });
}

Rule StringSyntax::any_json_character() {
  return builder_.shared("any character", [&] {
    return builder_.choice(
        {character(SymbolSet::characters().without(escaped_characters())), any_json_escape()});
  });
}

// An escape breaks the marker, as a backslash does, whatever character it stands for.
Rule StringSyntax::json_string_without_close(size_t least, size_t most) {
  Effort& effort = builder_.effort();
  const Automaton text = intersect(
      at_least(least, effort), search_for({std::string(quoting_.outer_close)}, std::nullopt, effort), effort);
  const auto spell = [this](const SymbolSet& set) {
    return builder_.choice({character(set.without(escaped_characters())),
                            set.contains('\\') ? any_json_escape() : GrammarBuilder::impossible()});
  };
  return builder_.sequence({builder_.literal(quoting_.open), builder_.symbols_of(text, most, spell),
                            builder_.literal(quoting_.close)});
}

// Up to its closing quote. Line breaks need no escape, and any byte may follow a backslash.
Rule StringSyntax::rest_of_python_string() {
  enum class After { text, backslash, quote };
  return builder_.bytes_of(explore(After::text, builder_.effort(), [&](After after, const auto& edge) {
    if (after == After::quote && quoting_.ends_before.empty()) return true;
    for (char32_t code = 0; code < 256; ++code) {
      const auto byte = static_cast<char>(code);
      if (after == After::quote && quoting_.ends_before.find(byte) != std::string_view::npos) continue;
      After next = After::text;
      if (after != After::backslash && byte == '\\') next = After::backslash;
      if (after != After::backslash && byte == quoting_.close[0]) next = After::quote;
      edge({code, code}, next);
    }
    return after == After::quote;
  }));
}

// Each character has one spelling, and is escaped only if it must be.
Rule StringSyntax::character(const SymbolSet& characters) {
  std::string name = "character ";
  name += quoting_.escapes == Escapes::none ? ' ' : quoting_.close[0];
  for (const SymbolSet::Range range : characters.ranges()) {
    append_utf8(name, range.first);
    append_utf8(name, range.last);
  }
  return builder_.shared(name, [&] {
    const SymbolSet raw = characters.without(escaped_characters());
    const SymbolSet escaped = characters.without(raw);
    const SymbolSet multibyte = raw.without({{0, 0x7F}});
    std::vector<Rule> escapes;
    for (const SymbolSet::Range range : escaped.ranges()) {
      for (char32_t code = range.first; code <= range.last; ++code) {
        escapes.push_back(builder_.literal(escaped_byte(static_cast<char>(code), quoting_).substr(1)));
      }
    }
    std::vector<Rule> options{builder_.one_byte(raw.without(multibyte)),
                              builder_.sequence({builder_.literal("\\"), builder_.choice(escapes)})};
    for (const SymbolSet::Range range : multibyte.ranges()) add_multibyte(range, options);
    return builder_.choice(options);
  });
}

// Splits the range until each byte of its UTF-8 varies independently of the others.
void StringSyntax::add_multibyte(SymbolSet::Range range, std::vector<Rule>& options) {
  const auto split_after = [&](char32_t last) {
    add_multibyte({range.first, last}, options);
    add_multibyte({last + 1, range.last}, options);
  };
  for (const char32_t longest : {0x7FF, 0xFFFF}) {
    if (range.first <= longest && longest < range.last) return split_after(longest);
  }
  for (const char32_t tail : {0x3F, 0xFFF, 0x3FFFF}) {
    if ((range.first | tail) == (range.last | tail)) break;
    if ((range.first & tail) != 0) return split_after(range.first | tail);
    if ((range.last & tail) != tail) return split_after((range.last & ~tail) - 1);
  }
  std::string first;
  std::string last;
  append_utf8(first, range.first);
  append_utf8(last, range.last);
  std::vector<Rule> bytes;
  bytes.reserve(first.size());
  for (size_t index = 0; index < first.size(); ++index) {
    bytes.push_back(
        builder_.one_byte({{static_cast<uint8_t>(first[index]), static_cast<uint8_t>(last[index])}}));
  }
  options.push_back(builder_.sequence(bytes));
}

}  // namespace bramble
