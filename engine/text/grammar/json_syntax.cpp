#include "engine/text/grammar/json_syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/io/json_line.h"
#include "engine/text/grammar/regex.h"
#include "engine/text/grammar/string_syntax.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;

// Always finite as a double.
constexpr std::string_view any_number = R"(^-?(0|[1-9]\d{0,18})(\.\d{1,20})?([eE][+-]?\d{1,2})?$)";

// Members in any order take a rule for each subset of them.
constexpr size_t max_tracked_members = 6;

std::string bound_name(const std::optional<NumberRange::Bound>& bound) {
  return bound ? fmt::format("{:a} {}", bound->value, bound->is_exclusive) : "none";
}

// As Jinja's dictsort has it.
bool is_alphabetically_before(const JsonSyntax::Member& left, const JsonSyntax::Member& right) {
  const auto lower = [](unsigned char byte) { return std::tolower(byte); };
  return std::ranges::lexicographical_compare(left.name, right.name, {}, lower, lower);
}

}  // namespace

std::string JsonSyntax::id() const {
  return fmt::format("{} {}", fmt::ptr(notation_), is_name_);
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
  return ended(builder_.choice(words));
}

Rule JsonSyntax::number(const NumberRange& range, bool integers_only) const {
  const std::string name = fmt::format("number {} {} {} {}", bound_name(range.minimum),
                                       bound_name(range.maximum), range.divisor.value_or(0), integers_only);
  return ended(builder_.shared(name, [&] {
    const bool is_free = !integers_only && !range.minimum && !range.maximum && !range.divisor;
    return builder_.bytes_of(is_free ? regex_automaton(any_number, builder_.effort())
                                     : number_automaton(range, integers_only, builder_.effort()));
  }));
}

template <typename Make>
Rule JsonSyntax::in_any_quotes(Make make) const {
  std::vector<Rule> options;
  for (const Quoting& quoting : is_name_ ? notation_->names : notation_->strings) {
    options.push_back(make(StringSyntax(builder_, quoting, is_name_)));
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

Rule JsonSyntax::member(Rule name, Rule value) const {
  if (notation_->inside().is_untyped()) return builder_.sequence({name, value});
  const Rule space = builder_.shared("space", [&] { return builder_.optional(builder_.literal(" ")); });
  return builder_.sequence({name, space, value});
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

Rule JsonSyntax::object(const std::vector<Member>& members) const {
  const auto required = static_cast<size_t>(std::ranges::count_if(members, &Member::is_required));
  if (notation_->has_free_order && required <= max_tracked_members) {
    return enclosed(false, in_any_order(members), required == 0);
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

// One member or more. If there are too many to track, the optional ones are not, and so may come twice.
Rule JsonSyntax::in_any_order(const std::vector<Member>& members) const {
  std::vector<Rule> tracked;
  std::vector<Rule> untracked;
  size_t required = 0;  // a bit for each of the tracked
  for (const Member& item : members) {
    if (item.is_required) required |= size_t{1} << tracked.size();
    const bool is_tracked = item.is_required || members.size() <= max_tracked_members;
    (is_tracked ? tracked : untracked).push_back(member(names().exact_string(item.name), item.value));
  }
  const Rule separator = spaced(notation_->separator);
  const Rule other = builder_.choice(untracked);
  const Rule others = builder_.repeat(builder_.sequence({other, separator}), 0, untracked.size());
  // By the set of those still unwritten: what may follow a member, and the same from the next member on.
  std::vector<Rule> after(size_t{1} << tracked.size());
  Rule from_next;
  for (size_t left = 0; left < after.size(); ++left) {
    const bool may_stop = (left & required) == 0;
    std::vector<Rule> next{may_stop ? other : GrammarBuilder::impossible()};
    for (size_t index = 0; index < tracked.size(); ++index) {
      const size_t bit = size_t{1} << index;
      if ((left & bit) != 0) next.push_back(builder_.sequence({tracked[index], after[left - bit]}));
    }
    from_next = builder_.sequence({others, builder_.choice(next)});
    const Rule more = builder_.sequence({separator, from_next});
    after[left] = may_stop ? builder_.optional(more) : more;
  }
  return from_next;
}

}  // namespace bramble
