#include "engine/text/jinja/parser.h"

#include <initializer_list>
#include <utility>

#include "engine/text/jinja/expression_parser.h"

namespace bramble::jinja {
namespace {

constexpr size_t max_source_bytes = size_t{1} << 20;

class Parser {
 public:
  explicit Parser(std::string_view source) : input_(lex(source)) {}

  // Reads up to a tag named in `endings`, and leaves its name next; with none, reads to the end.
  Block block(std::initializer_list<std::string_view> endings) {
    const ExpressionParser::Nesting nesting(input_);
    Block statements;
    while (input_.peek().kind != Lexeme::Kind::end) {
      const Lexeme& lexeme = input_.next();
      Statement statement{.place = lexeme.place};
      if (lexeme.kind == Lexeme::Kind::text) {
        statement.expressions.push_back({.place = lexeme.place, .value = Value::string(lexeme.text)});
      } else if (lexeme.kind == Lexeme::Kind::output_begin) {
        statement.expressions.push_back(input_.expression_list());
        input_.expect(Lexeme::Kind::output_end, "'}}'");
      } else {
        for (const std::string_view ending : endings) {
          if (input_.sees(ending)) return statements;
        }
        read_tag(statement);
        close_tag();
      }
      statements.push_back(std::move(statement));
    }
    if (endings.size() > 0) input_.fail_expecting("'" + std::string(*endings.begin()) + "'");
    return statements;
  }

 private:
  void close_tag() { input_.expect(Lexeme::Kind::tag_end, "'%}'"); }

  Block body(std::initializer_list<std::string_view> endings) {
    input_.accept(":");
    close_tag();
    return block(endings);
  }

  // A body whose output is captured, so that break and continue cannot leave it.
  void read_closed_body(Statement& statement, std::string_view ending) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    const size_t start = input_.position();
    statement.blocks.push_back(body({ending}));
    statement.takes_varargs = input_.read_name_since(start, "varargs");
    statement.takes_kwargs = input_.read_name_since(start, "kwargs");
    in_loop_ = was_in_loop;
    input_.next();
  }

  void read_tag(Statement& statement) {
    const Lexeme& lexeme = input_.expect(Lexeme::Kind::name, "a tag");
    const std::string& name = lexeme.text;
    if (name == "if") return read_branch(statement);
    if (name == "for") return read_loop(statement);
    if (name == "set") return read_assignment(statement);
    if (name == "macro") return read_macro(statement);
    if (name == "call") return read_call(statement);
    if (name == "with") return read_with(statement);
    if (name == "print") return statement.expressions.push_back(input_.expression());
    if (name == "filter" || name == "generation") {
      statement.kind = Statement::Kind::filter;
      statement.expressions.push_back(name == "filter" ? input_.filters(block_text()) : block_text());
      return read_closed_body(statement, "end" + name);
    }
    if (name != "break" && name != "continue") input_.fail("unexpected tag '" + name + "'", lexeme.place);
    if (!in_loop_) input_.fail("'" + name + "' is outside a loop", lexeme.place);
    statement.kind = name == "break" ? Statement::Kind::break_loop : Statement::Kind::continue_loop;
  }

  Expression block_text() const {
    return {.kind = Expression::Kind::variable, .place = input_.peek().place, .name = block_text_variable};
  }

  void read_branch(Statement& statement) {
    statement.kind = Statement::Kind::branch;
    do {
      statement.expressions.push_back(input_.expression_list(false));
      statement.blocks.push_back(body({"endif", "elif", "else"}));
    } while (input_.accept("elif"));
    if (input_.accept("else")) statement.blocks.push_back(body({"endif"}));
    input_.next();
  }

  void read_loop(Statement& statement) {
    statement.kind = Statement::Kind::loop;
    statement.expressions.push_back(input_.target());
    input_.expect("in");
    statement.expressions.push_back(input_.expression_list(false));
    if (input_.accept("if")) statement.expressions.push_back(input_.expression());
    statement.recursive = input_.accept("recursive");
    const bool was_in_loop = std::exchange(in_loop_, true);
    statement.blocks.push_back(body({"endfor", "else"}));
    in_loop_ = was_in_loop;
    statement.blocks.push_back(input_.accept("else") ? body({"endfor"}) : Block());
    input_.next();
  }

  void read_assignment(Statement& statement) {
    statement.kind = Statement::Kind::assign;
    statement.expressions.push_back(input_.target());
    if (input_.accept("=")) return statement.expressions.push_back(input_.expression_list());
    statement.expressions.push_back(input_.accept("|") ? input_.filters(block_text()) : block_text());
    read_closed_body(statement, "endset");
  }

  void read_parameters(Statement& statement) {
    input_.expect("(");
    while (!input_.sees(")")) {
      Parameter parameter{.name = input_.expect(Lexeme::Kind::name, "a parameter").text};
      if (input_.accept("=")) parameter.fallback = input_.expression();
      statement.parameters.push_back(std::move(parameter));
      if (!input_.accept(",")) break;
    }
    input_.expect(")");
  }

  void read_macro(Statement& statement) {
    statement.kind = Statement::Kind::macro;
    statement.name = input_.expect(Lexeme::Kind::name, "the macro's name").text;
    read_parameters(statement);
    read_closed_body(statement, "endmacro");
  }

  void read_call(Statement& statement) {
    statement.kind = Statement::Kind::call;
    statement.name = "caller";
    if (input_.sees("(")) read_parameters(statement);
    statement.expressions.push_back(input_.expression());
    if (statement.expressions[0].kind != Expression::Kind::call) {
      input_.fail("expected a call", statement.place);
    }
    read_closed_body(statement, "endcall");
  }

  void read_with(Statement& statement) {
    statement.kind = Statement::Kind::with;
    while (input_.peek().kind != Lexeme::Kind::tag_end) {
      if (!statement.expressions.empty()) input_.expect(",");
      statement.expressions.push_back(input_.target());
      input_.expect("=");
      statement.expressions.push_back(input_.expression());
    }
    statement.blocks.push_back(body({"endwith"}));
    input_.next();
  }

  ExpressionParser input_;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  if (source.size() > max_source_bytes) {
    throw TemplateError(TemplateError::Kind::limit, "the template is longer than 1 MiB", 1, 1);
  }
  return Parser(source).block({});
}

}  // namespace bramble::jinja
