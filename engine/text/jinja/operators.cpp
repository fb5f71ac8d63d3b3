#include "engine/text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "engine/text/jinja/formatting.h"
#include "engine/text/jinja/methods.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"
#include "engine/text/utf8.h"

namespace bramble::jinja {
namespace {

void check_overflow(bool overflowed) {
  if (overflowed) throw Fault("an integer does not fit in 64 bits");
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) check_overflow(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) check_overflow(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

// Division rounds down, so a remainder has the divisor's sign.
int64_t integer_arithmetic(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 0;
  if (sign == "+") {
    check_overflow(__builtin_add_overflow(a, b, &result));
  } else if (sign == "-") {
    check_overflow(__builtin_sub_overflow(a, b, &result));
  } else if (sign == "*") {
    check_overflow(__builtin_mul_overflow(a, b, &result));
  } else if (sign == "**") {
    result = power(a, b);
  } else {
    check_overflow(a == INT64_MIN && b == -1);
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = sign == "%" ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
  }
  return result;
}

double real_arithmetic(std::string_view sign, double a, double b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "/") return a / b;
  if (sign == "**") return std::pow(a, b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return sign == "%" ? remainder : std::round((a - remainder) / b);
}

Value arithmetic(std::string_view sign, const Value& a, const Value& b) {
  if ((sign[0] == '/' || sign == "%") && b.as_real() == 0) throw Fault("division by zero");
  if (a.is_integral() && b.is_integral() && sign != "/" && (sign != "**" || b.as_integer() >= 0)) {
    return Value::integer(integer_arithmetic(sign, a.as_integer(), b.as_integer()));
  }
  return Value::real(real_arithmetic(sign, a.as_real(), b.as_real()));
}

Value concatenate(const Value& a, const Value& b, bool markup) {
  MarkedText text = a.as_text();
  text.append(b.as_text());
  return Value::string(std::move(text), markup);
}

Value repeat_sequence(const Value& sequence, int64_t count) {
  if (sequence.is_string()) return Value::string(repeat(sequence.as_text(), count));
  const List& once = sequence.as_list();
  Allocation allocation;
  for (int64_t i = 0; i < count && !once.empty(); ++i) allocation.grow(once.size() * sizeof(Value));
  List items;
  for (int64_t i = 0; i < count && !once.empty(); ++i) items.insert(items.end(), once.begin(), once.end());
  return Value::list(std::move(items), sequence.list_kind());
}

bool contains(const Value& container, const Value& item) {
  if (container.is_string()) return search(container.as_string(), item.as_string()) != std::string::npos;
  if (container.is_dict()) return find_entry(container.as_dict(), item) != nullptr;
  const Value all = iterate(container);
  return std::any_of(all.as_list().begin(), all.as_list().end(),
                     [&](const Value& other) { return equal(other, item); });
}

std::optional<Value> find_attribute(const Value& subject, const Value& name) {
  if (!name.is_string()) return std::nullopt;
  if (subject.type() == Value::Type::object) return subject.as_object().attribute(name.as_string());
  return find_method(subject, name.as_string());
}

Value substring(const MarkedText& text, int64_t first, int64_t last) {
  return Value::string(text.slice(offset_of_character(text.text(), static_cast<size_t>(first)),
                                  offset_of_character(text.text(), static_cast<size_t>(last))));
}

std::optional<Value> find_item(const Value& subject, const Value& key) {
  if (subject.is_dict()) {
    if (const Value* value = find_entry(subject.as_dict(), key)) return *value;
  } else if (key.is_integral() && (subject.is_list() || subject.is_string())) {
    const auto size = static_cast<int64_t>(length_of(subject));
    const int64_t index = key.as_integer() < 0 ? key.as_integer() + size : key.as_integer();
    if (index < 0 || index >= size) return std::nullopt;
    return subject.is_list() ? subject.as_list()[index] : substring(subject.as_text(), index, index + 1);
  }
  return std::nullopt;
}

Value missing(const Value& subject, const Value& key) {
  const std::string name = key.is_string() ? "'" + key.as_string() + "'" : to_repr(key).as_string();
  return Value::undefined("the " + subject.type_name() + " has no " + name);
}

}  // namespace

Value apply_binary(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "~") return concatenate(to_string(a), to_string(b), false);
  if (sign == "%" && a.is_string()) return format_percent(a.as_text(), b);
  if (a.is_number() && b.is_number()) return arithmetic(sign, a, b);
  if (sign == "+" && a.is_string() && b.is_string()) {
    if (a.is_markup() || b.is_markup()) return concatenate(escape_html(a), escape_html(b), true);
    return concatenate(a, b, false);
  }
  if (sign == "+" && a.is_list() && b.is_list()) {
    List items;
    items.reserve(a.as_list().size() + b.as_list().size());
    for (const Value* part : {&a, &b}) {
      items.insert(items.end(), part->as_list().begin(), part->as_list().end());
    }
    return Value::list(std::move(items), a.list_kind());
  }
  if (sign == "*" && (a.is_string() || a.is_list()) && b.is_integral()) {
    return repeat_sequence(a, b.as_integer());
  }
  if (sign == "*" && (b.is_string() || b.is_list()) && a.is_integral()) {
    return repeat_sequence(b, a.as_integer());
  }
  a.require_defined();
  b.require_defined();
  throw Fault("cannot apply " + std::string(sign) + " to " + a.type_name() + " and " + b.type_name());
}

bool apply_comparison(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==") return equal(a, b);
  if (sign == "!=") return !equal(a, b);
  if (sign == "<") return less(a, b);
  if (sign == ">") return less(b, a);
  if (sign == "<=") return less(a, b) || equal(a, b);
  if (sign == ">=") return less(b, a) || equal(a, b);
  return contains(b, a) == (sign == "in");
}

Value truncate(const Value& number) {
  if (number.is_integral()) return Value::integer(number.as_integer());
  check_overflow(!(std::abs(number.as_real()) < 0x1p63));
  return Value::integer(static_cast<int64_t>(number.as_real()));
}

Value get_attribute(const Value& subject, const Value& name) {
  subject.require_defined();
  if (auto value = find_attribute(subject, name)) return *value;
  if (auto value = find_item(subject, name)) return *value;
  return missing(subject, name);
}

Value get_item(const Value& subject, const Value& key) {
  subject.require_defined();
  if (auto value = find_item(subject, key)) return *value;
  if (auto value = find_attribute(subject, key)) return *value;
  return missing(subject, key);
}

Value get_slice(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  subject.require_defined();
  if (!subject.is_list() && !subject.is_string()) throw Fault("cannot slice " + subject.type_name());
  const auto size = static_cast<int64_t>(length_of(subject));
  const int64_t stride = step.is_none() ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (stride == 0) throw Fault("a slice's step cannot be zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is_none()) return fallback;
    return std::clamp(given.as_integer() + (given.as_integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t first = bound(start, stride > 0 ? lowest : highest);
  const int64_t last = bound(stop, stride > 0 ? highest : lowest);
  if (subject.is_string() && stride == 1) return substring(subject.as_text(), first, last);

  const Value all = iterate(subject);
  List items;
  for (int64_t i = first; stride > 0 ? i < last : i > last; i += stride) {
    // Stray continuation bytes are not counted as characters, so there are at least `size` items.
    items.push_back(all.as_list()[i]);
  }
  if (subject.is_list()) return Value::list(std::move(items), subject.list_kind());
  TextBuilder text;
  for (const Value& character : items) text.append(character.as_text());
  return text.finish();
}

size_t length_of(const Value& value) {
  if (value.is_string()) return count_characters(value.as_string());
  if (value.is_list()) return value.as_list().size();
  if (value.is_dict()) return value.as_dict().size();
  if (value.is_undefined()) return 0;
  throw Fault("cannot take the length of " + value.type_name());
}

Value iterate(const Value& value) {
  if (value.is_list()) return value;
  List items;
  if (value.is_dict()) {
    for (const auto& entry : value.as_dict()) items.push_back(entry.first);
  } else if (value.is_string()) {
    const MarkedText& text = value.as_text();
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      end = begin + read_utf8(text.text(), begin).size;
      items.push_back(Value::string(text.slice(begin, end)));
    }
  } else if (!value.is_undefined()) {
    throw Fault("cannot iterate over " + value.type_name());
  }
  return Value::list(std::move(items));
}

List pairs_of(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict) pairs.push_back(Value::list({key, value}, ListKind::tuple));
  return pairs;
}

}  // namespace bramble::jinja
