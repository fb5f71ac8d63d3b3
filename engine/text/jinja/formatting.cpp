#include "engine/text/jinja/formatting.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"

namespace bramble::jinja {
namespace {

constexpr int max_field_width = 1000;

// [[fill]align][sign][#][0][width][.precision][type]
struct Specification {
  std::string fill = " ";
  char align = 0;
  std::string flags;
  int width = 0;
  int precision = -1;
  char type = 0;

  // Reads from the flags on, and returns what is left.
  std::string_view read(std::string_view text) {
    flags = text.substr(0, text.find_first_not_of("+- #0"));
    text.remove_prefix(flags.size());
    width = read_number(text);
    if (text.starts_with('.')) {
      text.remove_prefix(1);
      precision = read_number(text);
    }
    if (text.empty()) return text;
    type = text[0];
    return text.substr(1);
  }

  bool has(char flag) const { return flags.find(flag) != npos; }

  static int read_number(std::string_view& text) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc::result_out_of_range || number < 0 || number > max_field_width) {
      throw Fault("a format's width or precision is out of range");
    }
    text.remove_prefix(static_cast<size_t>(end - text.data()));
    return number;
  }
};

std::string format_number(const Value& value, const Specification& spec) {
  std::string format = spec.has('+') ? "{:+" : spec.has(' ') ? "{: " : "{:";
  if (spec.has('#')) format += '#';
  if (spec.has('0') && spec.width > 0 && spec.align == 0) format += "0" + std::to_string(spec.width);
  if (std::string_view("dxXob").find(spec.type) != npos || (spec.type == 0 && value.is_integral())) {
    return fmt::format(fmt::runtime(format + (spec.type == 0 ? 'd' : spec.type) + "}"), value.as_integer());
  }
  const char type = spec.type == 0 ? 'g' : spec.type;
  if (std::string_view("eEfFgG").find(type) == npos) throw Fault("the format's type is not supported");
  format += "." + std::to_string(spec.precision < 0 ? 6 : spec.precision) + type + "}";
  return fmt::format(fmt::runtime(format), value.as_real());
}

// The fill is marked if the format's own text is.
Value format_field(const Value& value, const Specification& spec, bool marked) {
  const bool plain = spec.flags.empty() && spec.precision < 0;
  const bool as_text = spec.type == 's' || (spec.type == 0 && (plain || !value.is_number()));
  MarkedText text = as_text ? to_string(value).as_text() : MarkedText(format_number(value, spec));
  if (as_text && spec.precision >= 0) {
    text = text.slice(0, offset_of_character(text.text(), static_cast<size_t>(spec.precision)));
  }
  const char align = spec.align != 0 ? spec.align : value.is_number() ? '>' : '<';
  const MarkedText fill(spec.fill, marked);
  if (align == '^') {
    const auto length = static_cast<int64_t>(count_characters(text.text()));
    text = pad(text, length + (spec.width - length) / 2, fill, Side::left).as_text();
  }
  return pad(text, spec.width, fill, align == '>' ? Side::left : Side::right);
}

Value format_percent_field(Value value, Specification spec, bool marked) {
  if (spec.type == 'i') spec.type = 'd';
  if (spec.type == 'd') value = truncate(value);
  if (spec.type == 'r') {
    value = to_repr(value);
    spec.type = 's';
  }
  if (spec.has('-') || spec.type == 's' || !spec.has('0')) spec.align = spec.has('-') ? '<' : '>';
  return format_field(value, spec, marked);
}

// Fills in `name!conversion:specification`.
Value format_braces_field(std::string_view field, const Arguments& arguments, size_t& next, bool marked) {
  const std::string_view head = field.substr(0, field.find(':'));
  const std::string_view name = head.substr(0, head.find('!'));
  size_t position = name.empty() ? next++ : npos;
  std::from_chars(name.data(), name.data() + name.size(), position);
  const Value& value = arguments.required(position, name);

  Specification spec;
  std::string_view rest = field.substr(std::min(field.size(), head.size() + 1));
  const size_t fill_size = offset_of_character(rest, 1);
  const size_t align = rest.substr(0, fill_size + 1).find_last_of("<>^");
  if (align != npos) {
    if (align > 0) spec.fill = rest.substr(0, align);
    spec.align = rest[align];
    rest.remove_prefix(align + 1);
  }
  if (!spec.read(rest).empty()) throw Fault("the format specification is not supported");
  return format_field(head.ends_with("!r") ? to_repr(value) : value, spec, marked);
}

}  // namespace

Value format_percent(const MarkedText& format, const Value& values) {
  const bool tuple = values.is_list() && values.list_kind() == ListKind::tuple;
  const Value all = tuple ? values : Value::list({values});
  const std::string_view text = format.text();
  TextBuilder out;
  size_t used = 0;
  size_t copied = 0;
  for (size_t at = 0; (at = text.find('%', copied)) != npos;) {
    out.append(format, copied, at);
    std::string_view rest = text.substr(at + 1);
    const Value* value = nullptr;
    if (const size_t closing = rest.starts_with('(') ? rest.find(')') : npos; closing != npos) {
      value = find_entry(values.as_dict(), Value::string(rest.substr(1, closing - 1)));
      if (value == nullptr) throw Fault("the format names a key that is missing");
      rest.remove_prefix(closing + 1);
    }
    Specification spec;
    copied = text.size() - spec.read(rest).size();
    if (spec.type == 0) throw Fault("the format is incomplete");
    if (spec.type == '%') {
      out.append(format, at, at + 1);
      continue;
    }
    if (value == nullptr && used == all.as_list().size()) throw Fault("the format needs more arguments");
    if (value == nullptr) value = &all.as_list()[used++];
    out.append(format_percent_field(*value, spec, format.touches_mark(at, copied)).as_text());
  }
  if (used < all.as_list().size() && !values.is_dict()) throw Fault("the format has too many arguments");
  out.append(format, copied, text.size());
  return out.finish();
}

Value format_braces(const MarkedText& format, const Arguments& arguments) {
  const std::string_view text = format.text();
  TextBuilder out;
  size_t next = 0;
  size_t copied = 0;
  for (size_t at = 0; (at = text.find_first_of("{}", copied)) != npos;) {
    const bool doubled = at + 1 < text.size() && text[at + 1] == text[at];
    out.append(format, copied, doubled ? at + 1 : at);
    const size_t closing = doubled ? at + 1 : text.find('}', at);
    if (closing == npos || closing == at) throw Fault("the format has an unmatched brace");
    if (!doubled) {
      const std::string_view field = text.substr(at + 1, closing - at - 1);
      out.append(format_braces_field(field, arguments, next, format.touches_mark(at, closing)).as_text());
    }
    copied = closing + 1;
  }
  out.append(format, copied, text.size());
  return out.finish();
}

}  // namespace bramble::jinja
