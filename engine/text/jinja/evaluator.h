// Walks a parsed template. One evaluator serves one rendering, within a Budget.
#pragma once

#include <memory>

#include "engine/text/jinja/globals.h"
#include "engine/text/jinja/syntax.h"

namespace bramble::jinja {

class Evaluator {
 public:
  explicit Evaluator(size_t max_depth) : max_depth_(max_depth) {}

  // Throws TemplateError.
  MarkedText render(const Block& block, Variables variables);

 private:
  // Each pass of a loop, macro call and captured block has its own; `if` has none.
  struct Scope {
    Variables variables;
    std::shared_ptr<Scope> parent;
  };
  using ScopePtr = std::shared_ptr<Scope>;
  enum class Flow { onward, break_loop, continue_loop };

  // Counts a step and a level of depth, and gives a Fault from `work` its place.
  template <class Work>
  auto at(Place place, Work work) {
    try {
      spend(1);
      if (++depth_ > max_depth_) throw Fault("the template recurses too deeply", TemplateError::Kind::limit);
      auto result = work();
      --depth_;
      return result;
    } catch (const Fault& fault) {
      throw TemplateError(fault.kind(), fault.what(), place.line, place.column);
    }
  }

  // In statements.cpp.
  static ScopePtr inside(const ScopePtr& parent);
  static ScopePtr revive(const std::weak_ptr<Scope>& scope);
  Flow run(const Block& block, const ScopePtr& scope, TextBuilder& out);
  Flow run_statement(const Statement& statement, const ScopePtr& scope, TextBuilder& out);
  Flow run_branch(const Statement& branch, const ScopePtr& scope, TextBuilder& out);
  Flow run_loop(const Statement& loop, const Value& source, size_t level, const ScopePtr& scope,
                TextBuilder& out);
  Flow run_with(const Statement& with, const ScopePtr& scope, TextBuilder& out);
  Value loop_items(const Statement& loop, const Value& source, const ScopePtr& scope);
  Value capture(const Block& block, const ScopePtr& scope);
  Value final_value(const Statement& statement, const ScopePtr& scope);
  void assign(const Expression& target, const Value& value, Scope& scope);
  Value make_macro(const Statement& macro, const ScopePtr& scope);
  Value call_macro(const Statement& macro, const Arguments& arguments, const ScopePtr& outer);

  // In expressions.cpp.
  Value evaluate(const Expression& expression, const Scope& scope);
  Value evaluate_node(const Expression& expression, const Scope& scope);
  Value evaluate_collection(const Expression& expression, const Scope& scope);
  Value evaluate_operation(const Expression& expression, const Scope& scope);
  bool evaluate_comparison(const Expression& expression, const Scope& scope);
  Arguments evaluate_arguments(const Expression& expression, const Scope& scope);

  Globals globals_;
  size_t max_depth_;
  size_t depth_ = 0;
};

}  // namespace bramble::jinja
