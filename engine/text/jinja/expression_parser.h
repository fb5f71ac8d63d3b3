// Reads lexemes in order, and parses expressions with Jinja2's precedence. Throws TemplateError.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/jinja/lexer.h"
#include "engine/text/jinja/syntax.h"

namespace bramble::jinja {

class ExpressionParser {
 public:
  // Counts one level of the parser's recursion for as long as it lives.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    ~Nesting() { --parser_.nesting_; }

   private:
    ExpressionParser& parser_;
  };

  explicit ExpressionParser(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& next();
  // `word` is a name or a symbol.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  const Lexeme& expect(Lexeme::Kind kind, std::string_view description);
  [[noreturn]] void fail(const std::string& message, Place place) const;
  [[noreturn]] void fail_expecting(std::string_view description) const;
  // Whether a name was read since `position()` gave `start`.
  bool read_name_since(size_t start, std::string_view name) const;
  size_t position() const { return position_; }

  Expression expression();
  // One expression, or several with commas. Without `conditional`, an `if` ends it.
  Expression expression_list(bool conditional = true);
  // What `for`, `set` and `with` assign to.
  Expression target();
  // Applies `name(arguments)` to the subject, and then each further `| name(arguments)`.
  Expression filters(Expression subject);

 private:
  Expression node(Expression::Kind kind, Place place, std::vector<Expression> operands,
                  std::string_view name = "") const;
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression arithmetic(size_t level);
  Expression unary(bool with_filters);
  Expression primary();
  Expression number();
  Expression collection(Expression::Kind kind, std::string_view closing, Place place);
  Expression postfix(Expression subject);
  Expression subscript(Expression subject, Place place);
  Expression test(Expression subject);
  Expression call(Expression callee);
  void arguments(std::vector<Expression>& operands);
  bool sees_list_end() const;

  std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  size_t nesting_ = 0;
};

}  // namespace bramble::jinja
