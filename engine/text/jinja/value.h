// Python's values, as far as templates see them. All but namespaces and loops are immutable, as in the
// sandbox that transformers uses, so copies share their contents.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/text/jinja/budget.h"
#include "engine/text/marked_text.h"

namespace bramble::jinja {

class Value;
class Object;
struct Arguments;
using List = std::vector<Value>;
using Dict = std::vector<std::pair<Value, Value>>;  // in order of insertion, with no key twice

// Bounds every recursion over a value, its destruction included.
constexpr size_t max_value_depth = 128;

// A generator is what map and select give: unlike a list, it is true even when empty.
enum class ListKind { list, tuple, generator };

class Value {
 public:
  enum class Type { undefined, none, boolean, integer, real, string, list, dict, object };

  Value() = default;
  // `reason` is the error that using the value gives.
  static Value undefined(std::string reason);
  static Value none();
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value count(size_t value) { return integer(static_cast<int64_t>(value)); }
  static Value real(double value);
  // Markup is what the safe and escape filters give; `+` escapes any plain string that it joins to it.
  static Value string(MarkedText text, bool markup = false);
  static Value string(std::string_view text) { return string(MarkedText(std::string(text))); }
  static Value list(List items, ListKind kind = ListKind::list);
  static Value dict(Dict entries);
  static Value object(std::shared_ptr<Object> object);
  // `depth` is that of the deepest value that the function holds.
  static Value function(std::function<Value(const Arguments&)> body, size_t depth = 0);

  Type type() const { return type_; }
  bool is_undefined() const { return type_ == Type::undefined; }
  bool is_none() const { return type_ == Type::none; }
  bool is_integral() const { return type_ == Type::integer || type_ == Type::boolean; }
  bool is_number() const { return is_integral() || type_ == Type::real; }
  bool is_string() const { return type_ == Type::string; }
  bool is_list() const { return type_ == Type::list; }
  bool is_dict() const { return type_ == Type::dict; }
  bool is_markup() const;
  bool is_true() const;
  std::string type_name() const;  // as Python calls it
  size_t depth() const { return depth_; }

  // These throw Fault for a value of another type.
  void require_defined() const;
  int64_t as_integer() const;
  double as_real() const;
  const MarkedText& as_text() const;
  const std::string& as_string() const { return as_text().text(); }
  const List& as_list() const;
  ListKind list_kind() const;
  const Dict& as_dict() const;
  Object& as_object() const;

 private:
  Value(Type type, std::shared_ptr<void> payload, size_t depth);
  [[noreturn]] void mismatch(const char* expected) const;

  Type type_ = Type::undefined;
  uint32_t depth_ = 0;
  int64_t bits_ = 0;  // of a boolean, an integer or a real
  std::shared_ptr<void> payload_;
};

struct Arguments {
  List positional;
  std::vector<std::pair<std::string, Value>> keywords;

  // The argument given at this position or by this name.
  const Value* find(size_t position, std::string_view name) const;
  const Value& required(size_t position, std::string_view name) const;
  Value get(size_t position, std::string_view name, const Value& fallback = Value::none()) const;
  int64_t integer(size_t position, std::string_view name, int64_t fallback) const;
  bool flag(size_t position, std::string_view name) const { return get(position, name).is_true(); }
  // The same, less the first `count` positional ones.
  Arguments after(size_t count) const;
};

// A function, a macro, a namespace or a loop.
class Object {
 public:
  virtual ~Object() = default;
  virtual std::string_view type_name() const = 0;
  virtual std::optional<Value> attribute(std::string_view name);
  virtual void set_attribute(const std::string& name, const Value& value);
  virtual Value call(const Arguments& arguments);
  virtual size_t depth() const { return 0; }
};

// Builds a string within the budget.
class TextBuilder {
 public:
  void append(std::string_view text, bool marked = false);
  void append(const MarkedText& text) { append(text, 0, text.size()); }
  void append(const MarkedText& text, size_t begin, size_t end);
  MarkedText take() { return std::move(text_); }
  Value finish() { return Value::string(take()); }

 private:
  MarkedText text_;
  Allocation allocation_;
};

bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);  // throws Fault if they have no order
const Value* find_entry(const Dict& dict, const Value& key);
void set_entry(Dict& dict, const Value& key, const Value& value);

// Finds a built-in in a table of entries that have a `name`.
template <class Entry, size_t Size>
const Entry* find_named(const Entry (&table)[Size], std::string_view name) {
  for (const Entry& entry : table) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

// A filter or a method.
struct Builtin {
  std::string_view name;
  Value (*apply)(const Value& self, const Arguments& arguments);
};

}  // namespace bramble::jinja
