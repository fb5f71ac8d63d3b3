#include "engine/text/grammar/string_syntax.h"

#include <fmt/format.h>

#include <utility>

#include "engine/text/grammar/character_codes.h"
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

// For the name of a shared rule.
std::string with_ranges(std::string name, const SymbolSet& characters) {
  for (const SymbolSet::Range range : characters.ranges()) {
    append_utf8(name, range.first);
    append_utf8(name, range.last);
  }
  return name;
}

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
  const Rule text =
      builder_.symbols_of(writable ? *writable : characters, most, spell, quoting_.escapes == Escapes::json);
  return builder_.sequence({builder_.literal(quoting_.open),
                            builder_.choice({text, with_bare_quotes(characters, most)}),
                            builder_.literal((is_untyped() ? "\n" : "") + std::string(quoting_.close))});
}

// Where a quote ends a string only before certain signs, a text that has no such pair needs no escape for it.
Rule StringSyntax::with_bare_quotes(const Automaton& characters, size_t most) {
  if (use_ == SchemaUse::strict || quoting_.ends_before.empty()) return GrammarBuilder::impossible();
  std::vector<std::string> ends;
  for (const char sign : quoting_.ends_before) ends.push_back({quoting_.close[0], sign});
  Effort& effort = builder_.effort();
  const Automaton text = intersect(characters, search_for(ends, std::nullopt, effort), effort);
  const Rule bare = builder_.literal(quoting_.close.substr(0, 1));
  return builder_.symbols_of(text, most, [&](const SymbolSet& set) {
    return builder_.choice({character(set), set.contains(quote()) ? bare : GrammarBuilder::impossible()});
  });
}

bool StringSyntax::can_hold(std::string_view text) const {
  if (is_bare_name() && (text.empty() || !first_of_bare_names().contains(read_utf8(text, 0).code))) {
    return false;
  }
  return quoting_.excluded().empty() || text.find(quoting_.excluded()) == std::string_view::npos;
}

Rule StringSyntax::exactly(std::string_view text, size_t skipped) {
  if (!can_hold(text)) return GrammarBuilder::impossible();
  const SymbolSet various = variously_spelled();
  std::vector<Rule> parts;
  std::string run(quoting_.open.substr(skipped));
  for (size_t at = 0; at < text.size();) {
    const Utf8Character next = read_utf8(text, at);
    const std::string_view bytes = text.substr(at, next.size);
    at += next.size;
    if (!various.contains(next.code)) {
      for (const char byte : bytes) run += escaped_byte(byte, quoting_);
      continue;
    }
    builder_.effort().spend(16);
    if (!run.empty()) parts.push_back(builder_.literal(std::exchange(run, "")));
    parts.push_back(character({{next.code, next.code}}));
    if (next.code == quote() && !quoting_.ends_before.empty() &&
        text.substr(at, 1).find_first_of(quoting_.ends_before) == std::string_view::npos) {
      parts.back() = builder_.choice({parts.back(), builder_.literal(bytes)});
    }
  }
  parts.push_back(builder_.literal(run.append(is_untyped() ? "\n" : "").append(quoting_.close)));
  return builder_.sequence(parts);
}

std::vector<Rule> StringSyntax::in_steps(std::string_view name) {
  builder_.effort().spend(16 * name.size());
  if (!can_hold(name)) return {};
  const auto sign = [&](std::string_view text) {
    return builder_.shared(fmt::format("sign {}", text), [&] { return builder_.literal(text); });
  };
  std::vector<Rule> steps;
  if (!quoting_.open.empty()) steps.push_back(sign(quoting_.open));
  for (size_t at = 0; at < name.size();) {
    const Utf8Character next = read_utf8(name, at);
    steps.push_back(character({{next.code, next.code}}));
    at += next.size;
  }
  steps.push_back(sign(quoting_.close));
  return steps;
}

// Those that encoders escape without need. Were it all, no name would ever be forced text.
SymbolSet StringSyntax::variously_spelled() const {
  if (use_ == SchemaUse::strict || quoting_.escapes == Escapes::none) return {};
  return {{0, 0x1F}, {'"', '"'}, {'&', '\''}, {'/', '/'}, {'<', '<'}, {'>', '>'}, {0x7F, last_code_point}};
}

SymbolSet StringSyntax::escaped_characters() const {
  if (quoting_.escapes == Escapes::none) return {};
  return {{0, 0x1F}, {quote(), quote()}, {'\\', '\\'}};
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
        {usual_spelling(SymbolSet::characters().without(escaped_characters())), any_json_escape()});
  });
}

// An escape breaks the marker, as a backslash does, whatever character it stands for.
Rule StringSyntax::json_string_without_close(size_t least, size_t most) {
  Effort& effort = builder_.effort();
  const Automaton text = intersect(
      at_least(least, effort), search_for({std::string(quoting_.outer_close)}, std::nullopt, effort), effort);
  const auto spell = [this](const SymbolSet& set) {
    return builder_.choice({usual_spelling(set.without(escaped_characters())),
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

Rule StringSyntax::character(const SymbolSet& characters) {
  if (use_ == SchemaUse::strict || quoting_.escapes == Escapes::none) return usual_spelling(characters);
  const std::string name =
      std::string("spellings ") + quoting_.close[0] + (quoting_.escapes == Escapes::json ? 'j' : 'p');
  return builder_.shared(with_ranges(name, characters), [&] {
    return builder_.choice(
        {usual_spelling(characters), other_spellings(characters.within(variously_spelled()))});
  });
}

Rule StringSyntax::other_spellings(const SymbolSet& characters) {
  using Spellings = std::vector<std::pair<char32_t, std::string_view>>;
  static const Spellings of_json{{'/', R"(\/)"}};
  static const Spellings of_python{{'"', R"(\")"}, {'\'', R"(\')"}, {'\n', "\n"}, {'\t', "\t"}};
  std::vector<Rule> options{builder_.shared(with_ranges("numbered ", characters),
                                            [&] { return unicode_escape_rule(builder_, characters); })};
  for (const auto& [code, spelling] : quoting_.escapes == Escapes::json ? of_json : of_python) {
    if (characters.contains(code)) options.push_back(builder_.literal(spelling));
  }
  return builder_.choice(options);
}

// A character is escaped only if it must be.
Rule StringSyntax::usual_spelling(const SymbolSet& characters) {
  const std::string name =
      std::string("character ") + (quoting_.escapes == Escapes::none ? ' ' : quoting_.close[0]);
  return builder_.shared(with_ranges(name, characters), [&] {
    const SymbolSet raw = characters.without(escaped_characters());
    const SymbolSet escaped = characters.without(raw);
    std::vector<Rule> escapes;
    for (const SymbolSet::Range range : escaped.ranges()) {
      for (char32_t code = range.first; code <= range.last; ++code) {
        escapes.push_back(builder_.literal(escaped_byte(static_cast<char>(code), quoting_).substr(1)));
      }
    }
    return builder_.choice(
        {utf8_rule(builder_, raw), builder_.sequence({builder_.literal("\\"), builder_.choice(escapes)})});
  });
}

}  // namespace bramble
