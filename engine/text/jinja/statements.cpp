#include <algorithm>

#include "engine/text/jinja/evaluator.h"
#include "engine/text/jinja/loop.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"

namespace bramble::jinja {

MarkedText Evaluator::render(const Block& block, Variables variables) {
  variables.merge(globals_.functions());
  const ScopePtr scope = inside(nullptr);
  scope->variables = std::move(variables);
  TextBuilder out;
  run(block, scope, out);
  return out.take();
}

Evaluator::ScopePtr Evaluator::inside(const ScopePtr& parent) {
  auto scope = std::make_shared<Scope>();
  scope->parent = parent;
  return scope;
}

// A scope holds its macros, so they hold it weakly.
Evaluator::ScopePtr Evaluator::revive(const std::weak_ptr<Scope>& scope) {
  ScopePtr alive = scope.lock();
  if (!alive) throw Fault("a macro or loop is called after the block that made it has ended");
  return alive;
}

Evaluator::Flow Evaluator::run(const Block& block, const ScopePtr& scope, TextBuilder& out) {
  for (const Statement& statement : block) {
    const Flow flow = at(statement.place, [&] { return run_statement(statement, scope, out); });
    if (flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Evaluator::Flow Evaluator::run_statement(const Statement& statement, const ScopePtr& scope,
                                         TextBuilder& out) {
  switch (statement.kind) {
    case Statement::Kind::output:
    case Statement::Kind::filter:
      out.append(to_string(final_value(statement, scope)).as_text());
      break;
    case Statement::Kind::assign:
      assign(statement.expressions[0], final_value(statement, scope), *scope);
      break;
    case Statement::Kind::macro:
      scope->variables[statement.name] = make_macro(statement, scope);
      break;
    case Statement::Kind::call: {
      const Value callee = evaluate(statement.expressions[0].operands[0], *scope);
      Arguments arguments = evaluate_arguments(statement.expressions[0], *scope);
      arguments.keywords.emplace_back("caller", make_macro(statement, scope));
      out.append(to_string(callee.as_object().call(arguments)).as_text());
      break;
    }
    case Statement::Kind::branch:
      return run_branch(statement, scope, out);
    case Statement::Kind::loop:
      return run_loop(statement, evaluate(statement.expressions[1], *scope), 0, scope, out);
    case Statement::Kind::with:
      return run_with(statement, scope, out);
    case Statement::Kind::break_loop:
      return Flow::break_loop;
    case Statement::Kind::continue_loop:
      return Flow::continue_loop;
  }
  return Flow::onward;
}

Evaluator::Flow Evaluator::run_branch(const Statement& branch, const ScopePtr& scope, TextBuilder& out) {
  for (size_t i = 0; i < branch.blocks.size(); ++i) {
    if (i == branch.expressions.size() || evaluate(branch.expressions[i], *scope).is_true()) {
      return run(branch.blocks[i], scope, out);
    }
  }
  return Flow::onward;
}

Value Evaluator::loop_items(const Statement& loop, const Value& source, const ScopePtr& scope) {
  Value all = iterate(source);
  if (loop.expressions.size() < 3) return all;
  const ScopePtr inner = inside(scope);
  List kept;
  for (const Value& item : all.as_list()) {
    assign(loop.expressions[0], item, *inner);
    if (evaluate(loop.expressions[2], *inner).is_true()) kept.push_back(item);
  }
  return Value::list(std::move(kept));
}

Evaluator::Flow Evaluator::run_loop(const Statement& loop, const Value& source, size_t level,
                                    const ScopePtr& scope, TextBuilder& out) {
  const Value items = loop_items(loop, source, scope);
  if (items.as_list().empty()) return run(loop.blocks[1], inside(scope), out);

  Loop::Recursion recursion;
  if (loop.recursive) {
    recursion = [this, &loop, level, outer = std::weak_ptr(scope)](const Value& children) {
      TextBuilder text;
      run_loop(loop, children, level + 1, revive(outer), text);
      return text.finish();
    };
  }
  const auto state = std::make_shared<Loop>(items, level, std::move(recursion));
  for (size_t i = 0; i < items.as_list().size(); ++i) {
    spend(2);
    state->move_to(i);
    const ScopePtr inner = inside(scope);
    inner->variables["loop"] = Value::object(state);
    assign(loop.expressions[0], items.as_list()[i], *inner);
    if (run(loop.blocks[0], inner, out) == Flow::break_loop) break;
  }
  return Flow::onward;
}

Evaluator::Flow Evaluator::run_with(const Statement& with, const ScopePtr& scope, TextBuilder& out) {
  const ScopePtr inner = inside(scope);
  for (size_t i = 0; i < with.expressions.size(); i += 2) {
    assign(with.expressions[i], evaluate(with.expressions[i + 1], *scope), *inner);
  }
  return run(with.blocks[0], inner, out);
}

Value Evaluator::capture(const Block& block, const ScopePtr& scope) {
  TextBuilder text;
  run(block, scope, text);
  return text.finish();
}

// The statement's last expression, which may use the text of its body.
Value Evaluator::final_value(const Statement& statement, const ScopePtr& scope) {
  if (statement.blocks.empty()) return evaluate(statement.expressions.back(), *scope);
  const ScopePtr inner = inside(scope);
  Value text = capture(statement.blocks[0], inner);
  inner->variables[block_text_variable] = std::move(text);
  return evaluate(statement.expressions.back(), *inner);
}

void Evaluator::assign(const Expression& target, const Value& value, Scope& scope) {
  spend(1);
  if (target.kind == Expression::Kind::variable) {
    scope.variables[target.name] = value;
  } else if (target.kind == Expression::Kind::attribute) {
    evaluate(target.operands[0], scope).as_object().set_attribute(target.name, value);
  } else {
    const Value items = iterate(value);
    if (items.as_list().size() != target.operands.size()) {
      throw Fault("cannot unpack " + std::to_string(items.as_list().size()) + " values into " +
                  std::to_string(target.operands.size()) + " names");
    }
    for (size_t i = 0; i < target.operands.size(); ++i) assign(target.operands[i], items.as_list()[i], scope);
  }
}

Value Evaluator::make_macro(const Statement& macro, const ScopePtr& scope) {
  return Value::function([this, &macro, outer = std::weak_ptr(scope)](const Arguments& arguments) {
    return call_macro(macro, arguments, revive(outer));
  });
}

Value Evaluator::call_macro(const Statement& macro, const Arguments& arguments, const ScopePtr& outer) {
  const ScopePtr scope = inside(outer);
  const std::vector<Parameter>& parameters = macro.parameters;
  spend((1 + parameters.size()) * (1 + arguments.keywords.size()));
  const Allocation frame((parameters.size() + arguments.positional.size()) * 4 * sizeof(Value));
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto& [name, fallback] = parameters[i];
    const Value* given = arguments.find(i, name);
    Value value = given != nullptr ? *given
                  : fallback       ? evaluate(*fallback, *scope)
                                   : Value::undefined("the argument '" + name + "' was not given");
    scope->variables[name] = std::move(value);
  }

  Dict extra_keywords;
  for (const auto& keyword : arguments.keywords) {
    const auto has_name = [&](const Parameter& parameter) { return parameter.name == keyword.first; };
    if (std::any_of(parameters.begin(), parameters.end(), has_name)) continue;
    if (keyword.first == "caller") {
      scope->variables["caller"] = keyword.second;
    } else if (macro.takes_kwargs) {
      set_entry(extra_keywords, Value::string(MarkedText(keyword.first, true)), keyword.second);
    } else {
      throw Fault("the macro '" + macro.name + "' takes no argument '" + keyword.first + "'");
    }
  }
  if (macro.takes_kwargs) scope->variables.emplace("kwargs", Value::dict(std::move(extra_keywords)));
  if (macro.takes_varargs) {
    scope->variables.emplace("varargs",
                             Value::list(arguments.after(parameters.size()).positional, ListKind::tuple));
  } else if (arguments.positional.size() > parameters.size()) {
    throw Fault("the macro '" + macro.name + "' is given too many arguments");
  }
  return capture(macro.blocks[0], scope);
}

}  // namespace bramble::jinja
