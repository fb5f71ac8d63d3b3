#include "engine/text/grammar/json_syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/io/json_line.h"
#include "engine/text/grammar/number_syntax.h"
#include "engine/text/grammar/string_syntax.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;

// With more, a strict schema has its own order even in a notation of free order.
constexpr size_t max_freely_ordered_required = 6;

// Besides the way of `word`: 1 for 1.0, and 0.00001 and 1e-5 for 1e-05.
std::vector<std::string> other_ways_to_write(double number, std::string word) {
  std::vector<std::string> ways;
  std::array<char, 40> text{};
  const auto [end, error] =
      std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error == std::errc() && std::fabs(number) < 1e15) ways.emplace_back(text.data(), end);
  std::erase(ways, word);
  if (const size_t at = word.find("e-0"); at != std::string::npos) ways.push_back(word.erase(at + 2, 1));
  return ways;
}

// As Jinja's dictsort has it.
bool is_alphabetically_before(const JsonSyntax::Member& left, const JsonSyntax::Member& right) {
  const auto lower = [](unsigned char byte) { return std::tolower(byte); };
  return std::ranges::lexicographical_compare(left.name, right.name, {}, lower, lower);
}

}  // namespace

std::string JsonSyntax::id() const {
  return fmt::format("{} {} {}", fmt::ptr(notation_), use_ == SchemaUse::strict, is_name_);
}

Rule JsonSyntax::any_value() const {
  const JsonSyntax inner = inside();
  return builder_.shared("value " + id(), [&] {
    const Rule value = builder_.declare();
    const Rule item = inner.notation_ == notation_ ? value : inner.any_value();
    builder_.define(value, builder_.choice({string(0, GrammarBuilder::unbounded), number({}, false),
                                            constant(true), constant(false), constant(nullptr),
                                            array({}, item, 0, GrammarBuilder::unbounded),
                                            map(any_name(), item, 0, GrammarBuilder::unbounded)}));
    return value;
  });
}

Rule JsonSyntax::any_object() const {
  return map(any_name(), inside().any_value(), 0, GrammarBuilder::unbounded);
}

Rule JsonSyntax::constant(const Json& value) const {
  if (value.is_string()) return exact_string(value.get_ref<const std::string&>());
  if (value.is_object()) {
    std::vector<Member> members;
    for (const auto& [name, item] : value.items()) members.push_back({name, inside().constant(item), true});
    return object(members);
  }
  if (value.is_array()) {
    std::vector<Rule> items;
    for (const Json& item : value) items.push_back(inside().constant(item));
    return array(std::move(items), GrammarBuilder::impossible(), value.size(), value.size());
  }
  const std::string word = json_line(value);
  std::vector<Rule> words{builder_.literal(word)};
  if (notation_->has_python_words && !value.is_number()) words.push_back(builder_.literal(python_word(word)));
  if (use_ == SchemaUse::guide && value.is_number_float()) {
    for (const std::string& way : other_ways_to_write(value.get<double>(), word)) {
      words.push_back(builder_.literal(way));
    }
  }
  return ended(builder_.choice(words));
}

Rule JsonSyntax::number(const NumberRange& range, bool integers_only) const {
  return ended(number_syntax(builder_, range, integers_only, use_));
}

template <typename Make>
Rule JsonSyntax::in_any_quotes(Make make) const {
  std::vector<Rule> options;
  for (const Quoting& quoting : is_name_ ? notation_->names : notation_->strings) {
    options.push_back(make(StringSyntax(builder_, quoting, use_, is_name_)));
  }
  return builder_.choice(options);
}

Rule JsonSyntax::string(size_t least, size_t most) const {
  return builder_.shared(fmt::format("string {} {} {}", id(), least, most), [&] {
    return in_any_quotes([&](StringSyntax syntax) { return syntax.any(least, most); });
  });
}

Rule JsonSyntax::string(const Automaton& characters, size_t most) const {
  return in_any_quotes([&](StringSyntax syntax) { return syntax.matching(characters, most); });
}

Rule JsonSyntax::exact_string(std::string_view text, size_t skipped) const {
  return in_any_quotes([&](StringSyntax syntax) { return syntax.exactly(text, skipped); });
}

// A whole value that is no string.
Rule JsonSyntax::ended(Rule value) const {
  if (!notation_->is_untyped()) return value;
  return builder_.sequence({value, builder_.literal('\n' + std::string(notation_->strings[0].close))});
}

Rule JsonSyntax::spaced(std::string_view sign) const {
  return builder_.shared(fmt::format("spaced {}", sign),
                         [&] { return builder_.sequence({builder_.literal(sign), builder_.whitespace()}); });
}

Rule JsonSyntax::optional_space() const {
  return builder_.shared("space", [&] { return builder_.optional(builder_.literal(" ")); });
}

Rule JsonSyntax::member(Rule name, Rule value) const {
  if (notation_->inside().is_untyped()) return builder_.sequence({name, value});
  return builder_.sequence({name, optional_space(), value});
}

Rule JsonSyntax::enclosed(bool is_array, Rule content, bool may_be_empty) const {
  const Rule close = builder_.literal(is_array ? "]" : notation_->close);
  const Rule filled = is_array || notation_->has_space_before_close
                          ? builder_.sequence({content, builder_.whitespace(), close})
                          : builder_.sequence({content, close});
  const Rule rest = builder_.choice({filled, may_be_empty ? close : GrammarBuilder::impossible()});
  return ended(builder_.nested(builder_.sequence({spaced(is_array ? "[" : notation_->open), rest})));
}

// One item or more, with separators between.
Rule JsonSyntax::list(std::vector<Rule> first, Rule rest, Rule separator, size_t least, size_t most) const {
  if (most == 0 || least > most) return GrammarBuilder::impossible();
  if (first.empty()) first.push_back(rest);
  first.resize(std::min(first.size(), most));
  Rule tail = builder_.repeat(builder_.sequence({separator, rest}), least - std::min(least, first.size()),
                              most == GrammarBuilder::unbounded ? most : most - first.size());
  for (size_t index = first.size() - 1; index > 0; --index) {
    tail = builder_.sequence({separator, first[index], tail});
    if (index >= least) tail = builder_.optional(tail);
  }
  return builder_.sequence({first[0], tail});
}

Rule JsonSyntax::array(std::vector<Rule> first, Rule rest, size_t least, size_t most) const {
  return enclosed(true, list(std::move(first), rest, spaced(","), least, most), least == 0);
}

Rule JsonSyntax::map(Rule name, Rule value, size_t least, size_t most) const {
  return enclosed(false, list({}, member(name, value), spaced(notation_->separator), least, most),
                  least == 0);
}

Rule JsonSyntax::object(const std::vector<Member>& members, Rule other, bool may_be_empty,
                        size_t most) const {
  const auto required = static_cast<size_t>(std::ranges::count_if(members, &Member::is_required));
  if (use_ == SchemaUse::guide || (notation_->has_free_order && required <= max_freely_ordered_required)) {
    return enclosed(false, in_any_order(members, other, most), may_be_empty && required == 0);
  }
  std::vector<Rule> orders{in_order(members)};
  if (notation_->sorts_names && !std::ranges::is_sorted(members, is_alphabetically_before)) {
    const std::multiset sorted(members.begin(), members.end(), &is_alphabetically_before);
    orders.push_back(in_order({sorted.begin(), sorted.end()}));
  }
  return enclosed(false, builder_.choice(orders), required == 0);
}

// One member or more.
Rule JsonSyntax::in_order(const std::vector<Member>& members) const {
  // The opening quote is common to the names, so that whitespace does not have to look ahead to each of them.
  const std::string_view common = notation_->names.size() == 1 ? notation_->names[0].open : "";
  const Rule quote = builder_.literal(common);
  const Rule separator = spaced(notation_->separator);
  Rule later = GrammarBuilder::impossible();  // one or more of the members after this one
  bool may_stop = true;
  for (size_t index = members.size(); index-- > 0;) {
    const Member& item = members[index];
    const Rule more = builder_.sequence({separator, quote, later});
    const Rule from_here =
        builder_.sequence({member(names().exact_string(item.name, common.size()), item.value),
                           may_stop ? builder_.optional(more) : more});
    later = item.is_required ? from_here : builder_.choice({from_here, later});
    may_stop = may_stop && !item.is_required;
  }
  return builder_.sequence({quote, later});
}

// One member or more.
Rule JsonSyntax::in_any_order(const std::vector<Member>& members, Rule other, size_t most) const {
  std::vector<GrammarBuilder::Part> parts;
  for (const Member& item : members) {
    parts.push_back({.rest = notation_->inside().is_untyped()
                                 ? item.value
                                 : builder_.sequence({optional_space(), item.value}),
                     .is_required = item.is_required});
    for (const Quoting& quoting : notation_->names) {
      std::vector<Rule> label = StringSyntax(builder_, quoting, use_, true).in_steps(item.name);
      if (!label.empty()) parts.back().labels.push_back(std::move(label));
    }
  }
  return builder_.unordered(std::move(parts), other, spaced(notation_->separator), most);
}

}  // namespace bramble
