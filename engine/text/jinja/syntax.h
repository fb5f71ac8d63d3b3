// A parsed template.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

struct Place {
  int line = 1;
  int column = 1;
};

struct Expression {
  enum class Kind {
    constant,     // value
    variable,     // name
    list,         // operands
    tuple,        // operands
    dict,         // operands: key, value, key, value...
    attribute,    // operands[0].name, with the name also in value
    item,         // operands[0][operands[1]]
    slice,        // operands[0][operands[1]:operands[2]:operands[3]]
    call,         // operands[0](the other operands)
    filter,       // operands[0] | name(the other operands)
    test,         // operands[0] is name(the other operands)
    keyword,      // an argument: name=operands[0]
    spread,       // an argument: *operands[0] or **operands[0], as name says
    unary,        // name operands[0]
    binary,       // operands[0] name operands[1]
    comparison,   // operands[0], then a link for each further term
    link,         // name operands[0], as in `< b`
    logical_and,  // operands[0] and operands[1]
    logical_or,
    logical_not,
    conditional,  // operands[0] if operands[1] else operands[2]
  };

  Kind kind = Kind::constant;
  Place place;
  std::string name;
  Value value;
  std::vector<Expression> operands;
  size_t height = 1;
};

// In a filter block, the variable that holds the body's text. No template can spell it.
constexpr const char* block_text_variable = "(block)";

struct Statement;
using Block = std::vector<Statement>;

struct Parameter {
  std::string name;
  std::optional<Expression> fallback;
};

struct Statement {
  enum class Kind {
    output,  // expressions: what to print
    branch,  // expressions: the conditions; blocks: one for each, then perhaps else
    loop,    // expressions: target, items, perhaps a condition; blocks: body, else
    assign,  // expressions: target, value; blocks: perhaps a body, whose text the value uses
    filter,  // expressions: what to print; blocks: a body, whose text that uses
    macro,   // name, parameters; blocks: body
    call,    // parameters; expressions: the call; blocks: the body of `caller`
    with,    // expressions: target, value, target, value...; blocks: body
    break_loop,
    continue_loop,
  };

  Kind kind = Kind::output;
  Place place;
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
  bool recursive = false;      // of a loop
  bool takes_varargs = false;  // of a macro whose body names `varargs`
  bool takes_kwargs = false;
};

}  // namespace bramble::jinja
