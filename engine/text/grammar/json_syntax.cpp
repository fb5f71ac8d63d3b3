#include "engine/text/grammar/json_syntax.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/io/json_line.h"
#include "engine/text/grammar/regex.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;

// Always finite as a double.
constexpr std::string_view any_number = R"(^-?(0|[1-9]\d{0,18})(\.\d{1,20})?([eE][+-]?\d{1,2})?$)";
// After the backslash. A surrogate comes only as half of a pair.
constexpr std::string_view any_escape =
    R"(^(["\\/bfnrt]|u([0-9a-cefA-CEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})"
    R"(|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})$)";

SymbolSet escaped_characters() {
  return {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
}

std::string bound_name(const std::optional<NumberRange::Bound>& bound) {
  return bound ? fmt::format("{:a} {}", bound->value, bound->is_exclusive) : "none";
}

}  // namespace

Rule JsonSyntax::any_value() {
  return builder_.shared("value", [&] {
    const Rule value = builder_.declare();
    const Rule text = string(0, GrammarBuilder::unbounded);
    builder_.define(value, builder_.choice({text, number({}, false), constant(true), constant(false),
                                            constant(nullptr), array({}, value, 0, GrammarBuilder::unbounded),
                                            map(text, value, 0, GrammarBuilder::unbounded)}));
    return value;
  });
}

Rule JsonSyntax::any_object() {
  return map(string(0, GrammarBuilder::unbounded), any_value(), 0, GrammarBuilder::unbounded);
}

Rule JsonSyntax::constant(const Json& value) {
  if (value.is_object()) {
    std::vector<Member> members;
    for (const auto& [name, item] : value.items()) members.push_back({name, constant(item), true});
    return object(members);
  }
  if (!value.is_array()) return builder_.literal(json_line(value));
  std::vector<Rule> items;
  for (const Json& item : value) items.push_back(constant(item));
  return array(std::move(items), GrammarBuilder::impossible(), value.size(), value.size());
}

Rule JsonSyntax::number(const NumberRange& range, bool integers_only) {
  const std::string name = fmt::format("number {} {} {} {}", bound_name(range.minimum),
                                       bound_name(range.maximum), range.divisor.value_or(0), integers_only);
  return builder_.shared(name, [&] {
    const bool is_free = !integers_only && !range.minimum && !range.maximum && !range.divisor;
    return builder_.bytes_of(is_free ? regex_automaton(any_number, builder_.effort())
                                     : number_automaton(range, integers_only, builder_.effort()));
  });
}

Rule JsonSyntax::string(size_t least, size_t most) {
  return builder_.shared(fmt::format("string {} {}", least, most), [&] {
    return builder_.sequence({builder_.literal("\""), builder_.string_body(any_character(), least, most)});
  });
}

Rule JsonSyntax::string(const Automaton& characters, size_t most) {
  const Rule quote = builder_.literal("\"");
  const auto spell = [this](const SymbolSet& set) { return character(set); };
  return builder_.sequence({quote, builder_.symbols_of(characters, most, spell), quote});
}

Rule JsonSyntax::any_character() {
  return builder_.shared("any character", [&] {
    const Rule escape = builder_.bytes_of(regex_automaton(any_escape, builder_.effort()));
    return builder_.choice({character(SymbolSet::characters().without(escaped_characters())),
                            builder_.sequence({builder_.literal("\\"), escape})});
  });
}

// Each character has one spelling, and is escaped only if it must be.
Rule JsonSyntax::character(const SymbolSet& characters) {
  std::string name = "character ";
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
        const std::string quoted = json_line(Json(std::string(1, static_cast<char>(code))));
        escapes.push_back(builder_.literal(quoted.substr(2, quoted.size() - 3)));
      }
    }
    std::vector<Rule> options{builder_.one_byte(raw.without(multibyte)),
                              builder_.sequence({builder_.literal("\\"), builder_.choice(escapes)})};
    for (const SymbolSet::Range range : multibyte.ranges()) add_multibyte(range, options);
    return builder_.choice(options);
  });
}

// Splits the range until each byte of its UTF-8 varies independently of the others.
void JsonSyntax::add_multibyte(SymbolSet::Range range, std::vector<Rule>& options) {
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

Rule JsonSyntax::comma() {
  return builder_.shared("comma",
                         [&] { return builder_.sequence({builder_.literal(","), builder_.whitespace()}); });
}

Rule JsonSyntax::member(Rule name, Rule value) {
  const Rule colon = builder_.shared("colon", [&] {
    return builder_.sequence({builder_.literal(":"), builder_.optional(builder_.literal(" "))});
  });
  return builder_.sequence({name, colon, value});
}

Rule JsonSyntax::enclosed(std::string_view brackets, Rule content, bool may_be_empty) {
  const Rule close = builder_.literal(brackets.substr(1));
  const Rule rest = builder_.choice({builder_.sequence({content, builder_.whitespace(), close}),
                                     may_be_empty ? close : GrammarBuilder::impossible()});
  return builder_.nested(
      builder_.sequence({builder_.literal(brackets.substr(0, 1)), builder_.whitespace(), rest}));
}

// One item or more, with commas between.
Rule JsonSyntax::list(std::vector<Rule> first, Rule rest, size_t least, size_t most) {
  if (most == 0 || least > most) return GrammarBuilder::impossible();
  if (first.empty()) first.push_back(rest);
  first.resize(std::min(first.size(), most));
  Rule tail = builder_.repeat(builder_.sequence({comma(), rest}), least - std::min(least, first.size()),
                              most == GrammarBuilder::unbounded ? most : most - first.size());
  for (size_t index = first.size() - 1; index > 0; --index) {
    tail = builder_.sequence({comma(), first[index], tail});
    if (index >= least) tail = builder_.optional(tail);
  }
  return builder_.sequence({first[0], tail});
}

Rule JsonSyntax::array(std::vector<Rule> first, Rule rest, size_t least, size_t most) {
  return enclosed("[]", list(std::move(first), rest, least, most), least == 0);
}

Rule JsonSyntax::map(Rule name, Rule value, size_t least, size_t most) {
  return enclosed("{}", list({}, member(name, value), least, most), least == 0);
}

Rule JsonSyntax::object(const std::vector<Member>& members) {
  // The opening quote is common to the names, so that whitespace does not have to look ahead to each of them.
  const Rule quote = builder_.literal("\"");
  Rule later = GrammarBuilder::impossible();  // one or more of the members after this one
  bool may_stop = true;
  for (size_t index = members.size(); index-- > 0;) {
    const Member& item = members[index];
    const Rule more = builder_.sequence({comma(), quote, later});
    const Rule from_here =
        builder_.sequence({member(builder_.literal(json_line(Json(item.name)).substr(1)), item.value),
                           may_stop ? builder_.optional(more) : more});
    later = item.is_required ? from_here : builder_.choice({from_here, later});
    may_stop = may_stop && !item.is_required;
  }
  return enclosed("{}", builder_.sequence({quote, later}), may_stop);
}

}  // namespace bramble
