// What schemas ask of strings and numbers.
#pragma once

#include <string>
#include <vector>

#include "engine/text/grammar/number_range.h"
#include "engine/text/grammar/schema_document.h"

namespace bramble {

class JsonSyntax;

NumberRange read_number_range(const SchemaDocument& document, const Schemas& schemas);

class StringShape {
 public:
  StringShape(const SchemaDocument& document, const Schemas& schemas, GrammarBuilder& builder);

  GrammarBuilder::Rule rule(const JsonSyntax& syntax);
  // Only those that `among` accepts. Throws Unenforceable.
  GrammarBuilder::Rule rule(const JsonSyntax& syntax, const Automaton& among);
  bool contains(std::string_view text);

 private:
  struct Pattern {
    const nlohmann::ordered_json* schema;
    const char* keyword;
    std::string source;
  };

  void compile();

  const SchemaDocument& document_;
  const Schemas& schemas_;
  GrammarBuilder& builder_;
  SchemaDocument::Counts length_;
  std::vector<Pattern> patterns_;
  bool is_compiled_ = false;
  std::optional<Automaton> automaton_;  // of the patterns and the least length
};

}  // namespace bramble
