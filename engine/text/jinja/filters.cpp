#include "engine/text/jinja/filters.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "engine/text/jinja/formatting.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/sequence_filters.h"
#include "engine/text/jinja/strings.h"

namespace bramble::jinja {
namespace {

Value default_filter(const Value& value, const Arguments& arguments) {
  const bool replaced = value.is_undefined() || (arguments.flag(1, "boolean") && !value.is_true());
  return replaced ? arguments.get(0, "default_value", Value::string("")) : value;
}

// A width in spaces, or the text itself.
MarkedText indentation(const Value& width) {
  return width.is_string() ? width.as_text() : repeat(MarkedText(" "), width.as_integer());
}

// The signature is that of transformers' filter, which does not escape HTML or sort keys.
Value json_filter(const Value& value, const Arguments& arguments) {
  JsonStyle style{.ensure_ascii = arguments.flag(0, "ensure_ascii"),
                  .sort_keys = arguments.flag(3, "sort_keys")};
  if (const Value indent = arguments.get(1, "indent"); !indent.is_none()) {
    style.indent = indentation(indent);
    style.item_separator = MarkedText(",");
  }
  if (const Value separators = arguments.get(2, "separators"); !separators.is_none()) {
    if (separators.as_list().size() != 2) throw Fault("tojson needs two separators");
    style.item_separator = separators.as_list()[0].as_text();
    style.key_separator = separators.as_list()[1].as_text();
  }
  return to_json(value, style);
}

Value indent_filter(const Value& value, const Arguments& arguments) {
  const MarkedText indent = indentation(arguments.get(0, "width", Value::integer(4)));
  MarkedText text = value.as_text();
  text.append("\n");
  const List lines = split_lines(text, false);
  TextBuilder out;
  for (const Value& line : lines) {
    const bool first = &line == lines.data();
    if (!first) out.append("\n");
    if (first ? arguments.flag(1, "first") : line.is_true() || arguments.flag(2, "blank")) out.append(indent);
    out.append(line.as_text());
  }
  return out.finish();
}

Value truncate_filter(const Value& value, const Arguments& arguments) {
  const int64_t length = arguments.integer(0, "length", 255);
  const Value end = arguments.get(2, "end", Value::string("..."));
  const auto end_length = static_cast<int64_t>(length_of(end));
  if (length < end_length) throw Fault("truncate's length is shorter than its ending");
  if (static_cast<int64_t>(length_of(value)) - length <= arguments.integer(3, "leeway", 5)) return value;
  Value kept = get_slice(value, Value::none(), Value::integer(length - end_length), Value::none());
  if (!arguments.flag(1, "killwords")) kept = split(kept.as_text(), Value::string(" "), 1, Side::right)[0];
  return apply_binary("+", kept, end);
}

Value format_filter(const Value& value, const Arguments& arguments) {
  Dict named;
  for (const auto& [name, item] : arguments.keywords) set_entry(named, Value::string(name), item);
  const Value values =
      named.empty() ? Value::list(arguments.positional, ListKind::tuple) : Value::dict(std::move(named));
  return format_percent(to_string(value).as_text(), values);
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  return replace(to_string(value).as_text(), to_string(arguments.required(0, "old")).as_string(),
                 to_string(arguments.required(1, "new")).as_text(), arguments.integer(2, "count", -1));
}

Value trim_filter(const Value& value, const Arguments& arguments) {
  return strip(to_string(value).as_text(), arguments.get(0, "chars"), Side::both);
}

Value center_filter(const Value& value, const Arguments& arguments) {
  return pad(to_string(value).as_text(), arguments.integer(0, "width", 80), MarkedText(" "), Side::both);
}

template <Casing Which>
Value case_filter(const Value& value, const Arguments& /*arguments*/) {
  return change_case(to_string(value).as_text(), Which);
}

std::optional<double> read_real(const Value& value) {
  value.require_defined();
  if (value.is_number()) return value.as_real();
  if (!value.is_string()) return std::nullopt;
  const std::string text = strip(value.as_text(), Value::none(), Side::both).as_string();
  if (text.empty() || text.find_first_of("xX") != std::string::npos) return std::nullopt;
  char* end = nullptr;
  const double real = std::strtod(text.c_str(), &end);
  return end == text.data() + text.size() ? std::optional(real) : std::nullopt;
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const std::optional<double> real = read_real(value);
  return real ? Value::real(*real) : arguments.get(0, "default", Value::real(0));
}

Value int_filter(const Value& value, const Arguments& arguments) {
  if (value.is_integral()) return truncate(value);
  const int64_t base = arguments.integer(1, "base", 10);
  if (value.is_string() && base >= 2 && base <= 36) {
    std::string text = strip(value.as_text(), Value::none(), Side::both).as_string();
    if (text.starts_with(base == 16 ? "0x" : base == 8 ? "0o" : "0b") && base != 10) text.erase(0, 2);
    int64_t integer = 0;
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, integer, static_cast<int>(base));
    if (result.ec == std::errc() && result.ptr == end) return Value::integer(integer);
  }
  const std::optional<double> real = read_real(value);
  if (real && std::isfinite(*real)) return truncate(Value::real(*real));
  return arguments.get(0, "default", Value::integer(0));
}

Value round_filter(const Value& value, const Arguments& arguments) {
  const auto digits = static_cast<int>(std::clamp<int64_t>(arguments.integer(0, "precision", 0), -300, 300));
  const std::string method = arguments.get(1, "method", Value::string("common")).as_string();
  const double scale = std::pow(10.0, digits);
  const double real = value.as_real();
  if (method == "ceil") return Value::real(std::ceil(real * scale) / scale);
  if (method == "floor") return Value::real(std::floor(real * scale) / scale);
  if (method != "common") throw Fault("round's method must be common, ceil or floor");
  if (digits >= 0 && value.is_integral()) return truncate(value);
  // Printing rounds the exact binary value, as Python does; scaling would round twice.
  if (digits >= 0) return Value::real(std::strtod(fmt::format("{:.{}f}", real, digits).c_str(), nullptr));
  const double unit = std::pow(10.0, -digits);
  const Value rounded = Value::real(std::nearbyint(real / unit) * unit);
  return value.is_integral() ? truncate(rounded) : rounded;
}

Value abs_filter(const Value& value, const Arguments& /*arguments*/) {
  return apply_binary("*", value, Value::integer(value.as_real() < 0 ? -1 : 1));
}

Value attr_filter(const Value& value, const Arguments& arguments) {
  const Value& name = arguments.required(0, "name");
  // Unlike a dot, this never finds a mapping's items.
  const Value found = get_attribute(value, name);
  return value.is_dict() && found.type() != Value::Type::object ? Value() : found;
}

Value escape_filter(const Value& value, const Arguments& /*arguments*/) {
  return escape_html(value);
}

Value safe_filter(const Value& value, const Arguments& /*arguments*/) {
  return Value::string(to_string(value).as_text(), true);
}

constexpr Builtin scalar_filters[] = {
    {"abs", abs_filter},
    {"attr", attr_filter},
    {"capitalize", case_filter<Casing::capitalized>},
    {"center", center_filter},
    {"d", default_filter},
    {"default", default_filter},
    {"e", escape_filter},
    {"escape", escape_filter},
    {"float", float_filter},
    {"format", format_filter},
    {"indent", indent_filter},
    {"int", int_filter},
    {"lower", case_filter<Casing::lower>},
    {"replace", replace_filter},
    {"round", round_filter},
    {"safe", safe_filter},
    {"string", [](const Value& value, const Arguments&) { return to_string(value); }},
    {"title", case_filter<Casing::jinja_title>},
    {"tojson", json_filter},
    {"trim", trim_filter},
    {"truncate", truncate_filter},
    {"upper", case_filter<Casing::upper>},
};

const Builtin* find_filter(std::string_view name) {
  const Builtin* filter = find_named(scalar_filters, name);
  return filter != nullptr ? filter : find_sequence_filter(name);
}

}  // namespace

bool has_filter(std::string_view name) {
  return find_filter(name) != nullptr;
}

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin* filter = find_filter(name);
  if (filter == nullptr) throw Fault("there is no filter named '" + std::string(name) + "'");
  return filter->apply(value, arguments);
}

}  // namespace bramble::jinja
