#include "engine/text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace bramble::jinja {
namespace {

constexpr size_t max_nesting = 100;
constexpr size_t max_height = 400;  // a chain such as a + b + c grows the tree without nesting

// From the loosest to the tightest. All group to the left, in Jinja even `**`.
constexpr std::string_view binary_levels[][4] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
constexpr std::string_view comparison_symbols[] = {"==", "!=", "<", "<=", ">", ">=", "in"};

Expression constant(Value value, Place place) {
  return {.kind = Expression::Kind::constant, .place = place, .value = std::move(value)};
}

// A braced list would copy whole trees.
template <class... Expressions>
std::vector<Expression> operands_of(Expressions... expressions) {
  std::vector<Expression> operands;
  (operands.push_back(std::move(expressions)), ...);
  return operands;
}

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : parser_(parser) {
  if (++parser.nesting_ <= max_nesting) return;
  const Place place = parser.peek().place;
  throw TemplateError(TemplateError::Kind::limit, "the template is nested too deeply", place.line,
                      place.column);
}

const Lexeme& ExpressionParser::peek(size_t ahead) const {
  return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  if (lexeme.kind != Lexeme::Kind::end) ++position_;
  return lexeme;
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) fail_expecting("'" + std::string(word) + "'");
}

const Lexeme& ExpressionParser::expect(Lexeme::Kind kind, std::string_view description) {
  if (peek().kind != kind) fail_expecting(description);
  return next();
}

void ExpressionParser::fail(const std::string& message, Place place) const {
  throw TemplateError(TemplateError::Kind::syntax, message, place.line, place.column);
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  const std::string found = peek().kind == Lexeme::Kind::end      ? "the end"
                            : peek().kind == Lexeme::Kind::string ? "a string"
                                                                  : "'" + peek().text + "'";
  fail("expected " + std::string(description) + ", found " + found, peek().place);
}

bool ExpressionParser::read_name_since(size_t start, std::string_view name) const {
  for (size_t i = start; i < position_; ++i) {
    if (lexemes_[i].kind == Lexeme::Kind::name && lexemes_[i].text == name) return true;
  }
  return false;
}

Expression ExpressionParser::node(Expression::Kind kind, Place place, std::vector<Expression> operands,
                                  std::string_view name) const {
  size_t height = 1;
  for (const Expression& operand : operands) height = std::max(height, operand.height + 1);
  if (height > max_height) {
    throw TemplateError(TemplateError::Kind::limit, "the expression is too long", place.line, place.column);
  }
  return {kind, place, std::string(name), {}, std::move(operands), height};
}

bool ExpressionParser::sees_list_end() const {
  return peek().kind == Lexeme::Kind::tag_end || peek().kind == Lexeme::Kind::output_end || sees(")");
}

Expression ExpressionParser::expression_list(bool conditional) {
  const Place place = peek().place;
  std::vector<Expression> items;
  do {
    items.push_back(conditional ? expression() : disjunction());
    if (items.size() == 1 && !sees(",")) return std::move(items[0]);
  } while (accept(",") && !sees_list_end());
  return node(Expression::Kind::tuple, place, std::move(items));
}

Expression ExpressionParser::target() {
  const Nesting nesting(*this);
  const Place place = peek().place;
  std::vector<Expression> items;
  do {
    if (accept("(")) {
      items.push_back(target());
      expect(")");
    } else {
      items.push_back(node(Expression::Kind::variable, place, {}, expect(Lexeme::Kind::name, "a name").text));
      if (accept(".")) {
        const std::string& name = expect(Lexeme::Kind::name, "a name").text;
        items.back() = node(Expression::Kind::attribute, place, operands_of(std::move(items.back())), name);
      }
    }
    if (items.size() == 1 && !sees(",")) return std::move(items[0]);
  } while (accept(",") && !sees("in") && !sees(")"));
  return node(Expression::Kind::tuple, place, std::move(items));
}

Expression ExpressionParser::expression() {
  const Nesting nesting(*this);
  Expression result = disjunction();
  while (sees("if")) {
    const Place place = next().place;
    std::vector<Expression> operands = operands_of(std::move(result), disjunction());
    operands.push_back(accept("else") ? expression() : constant(Value(), place));
    result = node(Expression::Kind::conditional, place, std::move(operands));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (sees("or")) {
    const Place place = next().place;
    result = node(Expression::Kind::logical_or, place, operands_of(std::move(result), conjunction()));
  }
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (sees("and")) {
    const Place place = next().place;
    result = node(Expression::Kind::logical_and, place, operands_of(std::move(result), negation()));
  }
  return result;
}

Expression ExpressionParser::negation() {
  if (!sees("not")) return comparison();
  const Nesting nesting(*this);
  const Place place = next().place;
  return node(Expression::Kind::logical_not, place, operands_of(negation()));
}

Expression ExpressionParser::comparison() {
  std::vector<Expression> terms = operands_of(arithmetic(0));
  const auto seen = [&](std::string_view word) { return sees(word); };
  while (std::any_of(std::begin(comparison_symbols), std::end(comparison_symbols), seen) ||
         (sees("not") && sees("in", 1))) {
    const bool negated = accept("not");
    const Lexeme& sign = next();
    terms.push_back(
        node(Expression::Kind::link, sign.place, operands_of(arithmetic(0)), negated ? "not in" : sign.text));
  }
  if (terms.size() == 1) return std::move(terms[0]);
  const Place place = terms[1].place;
  return node(Expression::Kind::comparison, place, std::move(terms));
}

Expression ExpressionParser::arithmetic(size_t level) {
  if (level == std::size(binary_levels)) return unary(true);
  Expression result = arithmetic(level + 1);
  const auto seen = [&](std::string_view word) { return sees(word); };
  while (std::any_of(std::begin(binary_levels[level]), std::end(binary_levels[level]), seen)) {
    const Lexeme& sign = next();
    result = node(Expression::Kind::binary, sign.place, operands_of(std::move(result), arithmetic(level + 1)),
                  sign.text);
  }
  return result;
}

Expression ExpressionParser::unary(bool with_filters) {
  Expression result;
  if (sees("-") || sees("+")) {
    const Nesting nesting(*this);
    const Lexeme& sign = next();
    result = node(Expression::Kind::unary, sign.place, operands_of(unary(false)), sign.text);
  } else {
    result = postfix(primary());
  }
  while (with_filters) {
    if (accept("|")) {
      result = filters(std::move(result));
    } else if (accept("is")) {
      result = test(std::move(result));
    } else if (sees("(")) {
      result = call(std::move(result));
    } else {
      break;
    }
  }
  return result;
}

Expression ExpressionParser::primary() {
  const Place place = peek().place;
  if (accept("true") || accept("True")) return constant(Value::boolean(true), place);
  if (accept("false") || accept("False")) return constant(Value::boolean(false), place);
  if (accept("none") || accept("None")) return constant(Value::none(), place);
  if (peek().kind == Lexeme::Kind::name) return node(Expression::Kind::variable, place, {}, next().text);
  if (peek().kind == Lexeme::Kind::integer || peek().kind == Lexeme::Kind::real) return number();
  if (peek().kind == Lexeme::Kind::string) {
    std::string text;
    while (peek().kind == Lexeme::Kind::string) text += next().text;
    return constant(Value::string(text), place);
  }
  if (accept("[")) return collection(Expression::Kind::list, "]", place);
  if (accept("{")) return collection(Expression::Kind::dict, "}", place);
  if (!accept("(")) fail_expecting("an expression");
  Expression inner = sees(")") ? node(Expression::Kind::tuple, place, {}) : expression_list();
  expect(")");
  return inner;
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = next();
  const std::string& text = lexeme.text;
  if (lexeme.kind == Lexeme::Kind::real) return constant(Value::real(std::atof(text.c_str())), lexeme.place);
  const int letter = text.size() > 1 ? text[1] | 0x20 : 0;
  const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) fail(text + " is not a 64-bit integer", lexeme.place);
  return constant(Value::integer(value), lexeme.place);
}

Expression ExpressionParser::collection(Expression::Kind kind, std::string_view closing, Place place) {
  std::vector<Expression> items;
  while (!sees(closing)) {
    items.push_back(expression());
    if (kind == Expression::Kind::dict) {
      expect(":");
      items.push_back(expression());
    }
    if (!accept(",")) break;
  }
  expect(closing);
  return node(kind, place, std::move(items));
}

Expression ExpressionParser::postfix(Expression subject) {
  for (;;) {
    const Place place = peek().place;
    if (sees("(")) {
      subject = call(std::move(subject));
    } else if (accept("[")) {
      subject = subscript(std::move(subject), place);
    } else if (!accept(".")) {
      return subject;
    } else if (peek().kind == Lexeme::Kind::integer) {
      subject = node(Expression::Kind::item, place, operands_of(std::move(subject), number()));
    } else {
      const std::string& name = expect(Lexeme::Kind::name, "a name").text;
      subject = node(Expression::Kind::attribute, place, operands_of(std::move(subject)), name);
      subject.value = Value::string(name);
    }
  }
}

Expression ExpressionParser::subscript(Expression subject, Place place) {
  const auto bound = [&] { return sees(":") || sees("]") ? constant(Value::none(), place) : expression(); };
  std::vector<Expression> operands = operands_of(std::move(subject), sees(":") ? bound() : expression());
  const bool slice = accept(":");
  if (slice) {
    operands.push_back(bound());
    operands.push_back(accept(":") ? bound() : constant(Value::none(), place));
  }
  expect("]");
  return node(slice ? Expression::Kind::slice : Expression::Kind::item, place, std::move(operands));
}

Expression ExpressionParser::filters(Expression subject) {
  do {
    const Lexeme& name = expect(Lexeme::Kind::name, "a filter");
    std::vector<Expression> operands = operands_of(std::move(subject));
    if (sees("(")) arguments(operands);
    subject = node(Expression::Kind::filter, name.place, std::move(operands), name.text);
  } while (accept("|"));
  return subject;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = accept("not");
  const Lexeme& name = expect(Lexeme::Kind::name, "a test");
  std::vector<Expression> operands = operands_of(std::move(subject));
  const bool ends = sees_list_end() || sees("else") || sees("or") || sees("and") || sees("if") ||
                    (peek().kind == Lexeme::Kind::symbol && !sees("[") && !sees("{"));
  if (sees("(")) {
    arguments(operands);
  } else if (!ends) {
    operands.push_back(postfix(primary()));
  }
  Expression result = node(Expression::Kind::test, name.place, std::move(operands), name.text);
  if (negated) return node(Expression::Kind::logical_not, name.place, operands_of(std::move(result)));
  return result;
}

Expression ExpressionParser::call(Expression callee) {
  const Place place = callee.place;
  std::vector<Expression> operands = operands_of(std::move(callee));
  arguments(operands);
  return node(Expression::Kind::call, place, std::move(operands));
}

void ExpressionParser::arguments(std::vector<Expression>& operands) {
  expect("(");
  while (!sees(")")) {
    const bool keyword = peek().kind == Lexeme::Kind::name && sees("=", 1);
    if (keyword || sees("*") || sees("**")) {
      const Lexeme& name = next();
      if (keyword) next();
      operands.push_back(node(keyword ? Expression::Kind::keyword : Expression::Kind::spread, name.place,
                              operands_of(expression()), name.text));
    } else {
      operands.push_back(expression());
    }
    if (!accept(",")) break;
  }
  expect(")");
}

}  // namespace bramble::jinja
