#include "engine/text/jinja/evaluator.h"
#include "engine/text/jinja/filters.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/tests.h"

namespace bramble::jinja {

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  return at(expression.place, [&] { return evaluate_node(expression, scope); });
}

Value Evaluator::evaluate_node(const Expression& expression, const Scope& scope) {
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case Expression::Kind::constant:
      return expression.value;
    case Expression::Kind::variable:
      for (const Scope* level = &scope; level != nullptr; level = level->parent.get()) {
        const auto entry = level->variables.find(expression.name);
        if (entry != level->variables.end()) return entry->second;
      }
      return Value::undefined("'" + expression.name + "' is undefined");
    case Expression::Kind::list:
    case Expression::Kind::tuple:
    case Expression::Kind::dict:
      return evaluate_collection(expression, scope);
    case Expression::Kind::comparison:
      return Value::boolean(evaluate_comparison(expression, scope));
    case Expression::Kind::logical_and:
    case Expression::Kind::logical_or: {
      const Value left = operand(0);
      return left.is_true() == (expression.kind == Expression::Kind::logical_or) ? left : operand(1);
    }
    case Expression::Kind::logical_not:
      return Value::boolean(!operand(0).is_true());
    case Expression::Kind::conditional:
      return operand(operand(1).is_true() ? 0 : 2);
    default:
      return evaluate_operation(expression, scope);
  }
}

Value Evaluator::evaluate_collection(const Expression& expression, const Scope& scope) {
  List items;
  items.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) items.push_back(evaluate(operand, scope));
  if (expression.kind != Expression::Kind::dict) {
    return Value::list(std::move(items),
                       expression.kind == Expression::Kind::tuple ? ListKind::tuple : ListKind::list);
  }
  Dict entries;
  for (size_t i = 0; i < items.size(); i += 2) set_entry(entries, items[i], items[i + 1]);
  return Value::dict(std::move(entries));
}

// These evaluate all their operands, from left to right.
Value Evaluator::evaluate_operation(const Expression& expression, const Scope& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  if (expression.kind == Expression::Kind::call) subject.require_defined();
  const Arguments rest = evaluate_arguments(expression, scope);
  switch (expression.kind) {
    case Expression::Kind::attribute:
      return get_attribute(subject, expression.value);
    case Expression::Kind::item:
      return get_item(subject, rest.positional[0]);
    case Expression::Kind::slice:
      return get_slice(subject, rest.positional[0], rest.positional[1], rest.positional[2]);
    case Expression::Kind::call:
      return subject.as_object().call(rest);
    case Expression::Kind::filter:
      return apply_filter(expression.name, subject, rest);
    case Expression::Kind::test:
      return Value::boolean(apply_test(expression.name, subject, rest));
    case Expression::Kind::unary:
      if (subject.is_integral()) return apply_binary(expression.name, Value::integer(0), subject);
      return Value::real(expression.name == "-" ? -subject.as_real() : subject.as_real());
    default:
      return apply_binary(expression.name, subject, rest.positional[0]);
  }
}

bool Evaluator::evaluate_comparison(const Expression& expression, const Scope& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (size_t i = 1; i < expression.operands.size(); ++i) {
    const Expression& link = expression.operands[i];
    Value right = evaluate(link.operands[0], scope);
    if (!apply_comparison(link.name, left, right)) return false;
    left = std::move(right);
  }
  return true;
}

// All operands but the first.
Arguments Evaluator::evaluate_arguments(const Expression& expression, const Scope& scope) {
  Arguments arguments;
  Allocation spread_memory;
  for (size_t i = 1; i < expression.operands.size(); ++i) {
    const Expression& operand = expression.operands[i];
    if (operand.kind == Expression::Kind::keyword) {
      arguments.keywords.emplace_back(operand.name, evaluate(operand.operands[0], scope));
    } else if (operand.kind != Expression::Kind::spread) {
      arguments.positional.push_back(evaluate(operand, scope));
    } else if (const Value spread = evaluate(operand.operands[0], scope); operand.name == "**") {
      for (const auto& [name, value] : spread.as_dict()) {
        spread_memory.grow(sizeof(arguments.keywords[0]) + name.as_text().size());
        arguments.keywords.emplace_back(name.as_string(), value);
      }
    } else {
      const Value items = iterate(spread);
      spread_memory.grow(items.as_list().size() * sizeof(Value));
      arguments.positional.insert(arguments.positional.end(), items.as_list().begin(), items.as_list().end());
    }
  }
  return arguments;
}

}  // namespace bramble::jinja
