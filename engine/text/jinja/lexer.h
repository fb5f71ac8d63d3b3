// Cuts a template into lexemes, and applies whitespace control with trim_blocks and lstrip_blocks on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/jinja/syntax.h"

namespace bramble::jinja {

struct Lexeme {
  enum class Kind {
    text,
    output_begin,
    output_end,
    tag_begin,
    tag_end,
    name,
    string,
    integer,
    real,
    symbol,
    end
  };

  Kind kind = Kind::end;
  std::string text;  // of a string, with its escapes resolved
  Place place;
};

// The last lexeme is `end`. Throws TemplateError.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace bramble::jinja
