#include "engine/text/jinja/methods.h"

#include <utf8proc.h>

#include <algorithm>

#include "engine/text/jinja/formatting.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/strings.h"
#include "engine/text/utf8.h"

namespace bramble::jinja {
namespace {

// The part of a string that a method's optional start and end arguments select.
Value window(const Value& self, const Arguments& arguments) {
  if (arguments.positional.size() < 2) return self;
  return get_slice(self, arguments.get(1, "start"), arguments.get(2, "end"), Value::none());
}

template <Side Which>
Value strip_method(const Value& self, const Arguments& arguments) {
  return strip(self.as_text(), arguments.get(0, "chars"), Which);
}

template <Side From>
Value split_method(const Value& self, const Arguments& arguments) {
  return Value::list(
      split(self.as_text(), arguments.get(0, "sep"), arguments.integer(1, "maxsplit", -1), From));
}

template <Side From>
Value partition(const Value& self, const Arguments& arguments) {
  const MarkedText& text = self.as_text();
  const std::string& separator = arguments.required(0, "sep").as_string();
  const size_t found =
      From == Side::left ? search(text.text(), separator) : search_back(text.text(), separator);
  const size_t begin = found != npos ? found : From == Side::left ? text.size() : 0;
  const size_t end = found != npos ? found + separator.size() : begin;
  return Value::list({Value::string(text.slice(0, begin)), Value::string(text.slice(begin, end)),
                      Value::string(text.slice(end, text.size()))},
                     ListKind::tuple);
}

template <Side Which>
Value has_affix(const Value& self, const Arguments& arguments) {
  const Value text = window(self, arguments);
  const Value& given = arguments.required(0, "affix");
  const Value affixes = given.is_list() ? given : Value::list({given});
  return Value::boolean(
      std::any_of(affixes.as_list().begin(), affixes.as_list().end(), [&](const Value& item) {
        const std::string& affix = item.as_string();
        spend(1 + affix.size() / 64);
        return Which == Side::left ? text.as_string().starts_with(affix) : text.as_string().ends_with(affix);
      }));
}

template <Side Which>
Value remove_affix(const Value& self, const Arguments& arguments) {
  if (!has_affix<Which>(self, arguments).is_true()) return self;
  const MarkedText& text = self.as_text();
  const size_t size = arguments.required(0, "affix").as_text().size();
  return Value::string(Which == Side::left ? text.slice(size, text.size())
                                           : text.slice(0, text.size() - size));
}

template <Side From, bool MustExist>
Value find_text(const Value& self, const Arguments& arguments) {
  const Value part = window(self, arguments);
  const std::string_view text = part.as_string();
  const std::string& needle = arguments.required(0, "sub").as_string();
  const size_t found = From == Side::left ? search(text, needle) : search_back(text, needle);
  if (found == npos && MustExist) throw Fault("the substring is not found");
  if (found == npos) return Value::integer(-1);
  const Value start = Value::integer(arguments.integer(1, "start", 0));
  const size_t skipped = length_of(get_slice(self, Value::none(), start, Value::none()));
  return Value::count(skipped + count_characters(text.substr(0, found)));
}

Value count_text(const Value& self, const Arguments& arguments) {
  const Value text = window(self, arguments);
  const Value& needle = arguments.required(0, "sub");
  if (needle.as_text().empty()) return Value::count(length_of(text) + 1);
  return Value::count(split(text.as_text(), needle, -1, Side::left).size() - 1);
}

template <Casing Which>
Value case_method(const Value& self, const Arguments& /*arguments*/) {
  return change_case(self.as_text(), Which);
}

template <Casing Which>
Value is_case(const Value& self, const Arguments& /*arguments*/) {
  return Value::boolean(has_case(self.as_string(), Which));
}

// Whether there are characters, all of a Unicode category that starts with one of `prefixes`.
Value all_in_categories(const Value& self, std::initializer_list<std::string_view> prefixes) {
  const std::string& text = self.as_string();
  spend(text.size() / 8);
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    const std::string_view category = utf8proc_category_string(static_cast<utf8proc_int32_t>(character.code));
    const auto matches = [&](std::string_view prefix) { return category.starts_with(prefix); };
    if (std::none_of(prefixes.begin(), prefixes.end(), matches)) return Value::boolean(false);
    offset += character.size;
  }
  return Value::boolean(!text.empty());
}

Value is_all_space(const Value& self, const Arguments& /*arguments*/) {
  return Value::boolean(self.is_true() && leading_space(self.as_string()) == self.as_text().size());
}

template <Side Filled>
Value justify(const Value& self, const Arguments& arguments) {
  const Value fill = arguments.get(1, "fillchar", Value::string(" "));
  return pad(self.as_text(), arguments.required(0, "width").as_integer(), fill.as_text(), Filled);
}

Value fill_with_zeros(const Value& self, const Arguments& arguments) {
  const MarkedText& text = self.as_text();
  const int64_t sign = text.text().starts_with('-') || text.text().starts_with('+') ? 1 : 0;
  const int64_t width = std::max<int64_t>(arguments.required(0, "width").as_integer(), 0);
  MarkedText result = text.slice(0, sign);
  result.append(pad(text.slice(sign, text.size()), width - sign, MarkedText("0"), Side::left).as_text());
  return Value::string(std::move(result));
}

Value join_method(const Value& self, const Arguments& arguments) {
  const Value items = iterate(arguments.required(0, "iterable"));
  TextBuilder text;
  for (const Value& item : items.as_list()) {
    if (&item != items.as_list().data()) text.append(self.as_text());
    text.append(item.as_text());
  }
  return text.finish();
}

Value replace_method(const Value& self, const Arguments& arguments) {
  return replace(self.as_text(), arguments.required(0, "old").as_string(),
                 arguments.required(1, "new").as_text(), arguments.integer(2, "count", -1));
}

Value lines_method(const Value& self, const Arguments& arguments) {
  return Value::list(split_lines(self.as_text(), arguments.flag(0, "keepends")));
}

Value get_entry(const Value& self, const Arguments& arguments) {
  const Value* value = find_entry(self.as_dict(), arguments.required(0, "key"));
  return value != nullptr ? *value : arguments.get(1, "default");
}

Value values_method(const Value& self, const Arguments& /*arguments*/) {
  List values;
  for (const auto& entry : self.as_dict()) values.push_back(entry.second);
  return Value::list(std::move(values));
}

Value index_of_item(const Value& self, const Arguments& arguments) {
  for (size_t i = 0; i < self.as_list().size(); ++i) {
    if (equal(self.as_list()[i], arguments.required(0, "value"))) return Value::count(i);
  }
  throw Fault("the value is not in the list");
}

Value count_items(const Value& self, const Arguments& arguments) {
  const auto matches = [&](const Value& item) { return equal(item, arguments.required(0, "value")); };
  return Value::integer(std::count_if(self.as_list().begin(), self.as_list().end(), matches));
}

Value copy_method(const Value& self, const Arguments& /*arguments*/) {
  return self;
}

constexpr Builtin string_methods[] = {
    {"capitalize", case_method<Casing::capitalized>},
    {"center", justify<Side::both>},
    {"count", count_text},
    {"endswith", has_affix<Side::right>},
    {"find", find_text<Side::left, false>},
    {"format",
     [](const Value& self, const Arguments& given) { return format_braces(self.as_text(), given); }},
    {"index", find_text<Side::left, true>},
    {"isalnum", [](const Value& self, const Arguments&) { return all_in_categories(self, {"L", "N"}); }},
    {"isalpha", [](const Value& self, const Arguments&) { return all_in_categories(self, {"L"}); }},
    {"isdigit", [](const Value& self, const Arguments&) { return all_in_categories(self, {"Nd"}); }},
    {"islower", is_case<Casing::lower>},
    {"isnumeric", [](const Value& self, const Arguments&) { return all_in_categories(self, {"N"}); }},
    {"isspace", is_all_space},
    {"isupper", is_case<Casing::upper>},
    {"join", join_method},
    {"ljust", justify<Side::right>},
    {"lower", case_method<Casing::lower>},
    {"lstrip", strip_method<Side::left>},
    {"partition", partition<Side::left>},
    {"removeprefix", remove_affix<Side::left>},
    {"removesuffix", remove_affix<Side::right>},
    {"replace", replace_method},
    {"rfind", find_text<Side::right, false>},
    {"rindex", find_text<Side::right, true>},
    {"rjust", justify<Side::left>},
    {"rpartition", partition<Side::right>},
    {"rsplit", split_method<Side::right>},
    {"rstrip", strip_method<Side::right>},
    {"split", split_method<Side::left>},
    {"splitlines", lines_method},
    {"startswith", has_affix<Side::left>},
    {"strip", strip_method<Side::both>},
    {"title", case_method<Casing::python_title>},
    {"upper", case_method<Casing::upper>},
    {"zfill", fill_with_zeros},
};

// Those without a function would change their object.
constexpr Builtin dict_methods[] = {
    {"copy", copy_method},
    {"get", get_entry},
    {"items", [](const Value& self, const Arguments&) { return Value::list(pairs_of(self.as_dict())); }},
    {"keys", [](const Value& self, const Arguments&) { return iterate(self); }},
    {"values", values_method},
    {"clear"},
    {"pop"},
    {"popitem"},
    {"setdefault"},
    {"update"},
};

constexpr Builtin list_methods[] = {
    {"copy", copy_method},
    {"count", count_items},
    {"index", index_of_item},
    {"append"},
    {"clear"},
    {"extend"},
    {"insert"},
    {"pop"},
    {"remove"},
    {"reverse"},
    {"sort"},
};

}  // namespace

std::optional<Value> find_method(const Value& self, std::string_view name) {
  const Builtin* method = self.is_string() ? find_named(string_methods, name)
                          : self.is_dict() ? find_named(dict_methods, name)
                          : self.is_list() ? find_named(list_methods, name)
                                           : nullptr;
  if (method == nullptr) return std::nullopt;
  if (method->apply == nullptr) {
    return Value::undefined("'" + std::string(name) + "' is not allowed: a template cannot change a " +
                            self.type_name());
  }
  return Value::function(
      [self, method](const Arguments& arguments) { return method->apply(self, arguments); }, self.depth());
}

}  // namespace bramble::jinja
