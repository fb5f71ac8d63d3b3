#include "engine/text/jinja/tests.h"

#include "engine/text/jinja/filters.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"

namespace bramble::jinja {
namespace {

using Type = Value::Type;

struct Predicate {
  std::string_view name;
  bool (*holds)(const Value& value);
};

struct Comparison {
  std::string_view name;
  std::string_view sign;
};

bool leaves(const Value& value, const Value& divisor, int64_t remainder) {
  return equal(apply_binary("%", value, divisor), Value::integer(remainder));
}

bool is_iterable(const Value& value) {
  return value.is_string() || value.is_list() || value.is_dict() || value.is_undefined();
}

bool is_sequence(const Value& value) {
  return is_iterable(value) && !(value.is_list() && value.list_kind() == ListKind::generator);
}

bool is_callable(const Value& value) {
  return value.is_undefined() || value.type_name() == "function" || value.type_name() == "loop";
}

bool is_same(const Value& a, const Value& b) {
  if (a.type() != b.type() || a.is_undefined()) return false;
  if (a.is_list()) return &a.as_list() == &b.as_list();
  return a.is_dict() ? &a.as_dict() == &b.as_dict() : equal(a, b);
}

bool names_test(const Value& value);

constexpr Predicate predicates[] = {
    {"boolean", [](const Value& value) { return value.type() == Type::boolean; }},
    {"callable", is_callable},
    {"defined", [](const Value& value) { return !value.is_undefined(); }},
    {"escaped", [](const Value& value) { return value.is_markup(); }},
    {"even", [](const Value& value) { return leaves(value, Value::integer(2), 0); }},
    {"false", [](const Value& value) { return value.type() == Type::boolean && !value.is_true(); }},
    {"filter", [](const Value& value) { return value.is_string() && has_filter(value.as_string()); }},
    {"float", [](const Value& value) { return value.type() == Type::real; }},
    {"integer", [](const Value& value) { return value.type() == Type::integer; }},
    {"iterable", is_iterable},
    {"lower", [](const Value& value) { return has_case(to_string(value).as_string(), Casing::lower); }},
    {"mapping", [](const Value& value) { return value.is_dict(); }},
    {"none", [](const Value& value) { return value.is_none(); }},
    {"number", [](const Value& value) { return value.is_number(); }},
    {"odd", [](const Value& value) { return leaves(value, Value::integer(2), 1); }},
    {"sequence", is_sequence},
    {"string", [](const Value& value) { return value.is_string(); }},
    {"test", names_test},
    {"true", [](const Value& value) { return value.type() == Type::boolean && value.is_true(); }},
    {"undefined", [](const Value& value) { return value.is_undefined(); }},
    {"upper", [](const Value& value) { return has_case(to_string(value).as_string(), Casing::upper); }},
};

constexpr Comparison comparisons[] = {
    {"==", "=="},         {"eq", "=="},      {"equalto", "=="}, {"!=", "!="}, {"ne", "!="}, {"<", "<"},
    {"lt", "<"},          {"lessthan", "<"}, {"<=", "<="},      {"le", "<="}, {">", ">"},   {"gt", ">"},
    {"greaterthan", ">"}, {">=", ">="},      {"ge", ">="},      {"in", "in"},
};

bool names_test(const Value& value) {
  if (!value.is_string()) return false;
  const std::string& name = value.as_string();
  return find_named(predicates, name) != nullptr || find_named(comparisons, name) != nullptr ||
         name == "sameas" || name == "divisibleby";
}

}  // namespace

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (const Predicate* predicate = find_named(predicates, name)) return predicate->holds(value);
  if (const Comparison* comparison = find_named(comparisons, name)) {
    return apply_comparison(comparison->sign, value, arguments.required(0, "other"));
  }
  if (name == "sameas") return is_same(value, arguments.required(0, "other"));
  if (name == "divisibleby") return leaves(value, arguments.required(0, "num"), 0);
  throw Fault("there is no test named '" + std::string(name) + "'");
}

}  // namespace bramble::jinja
