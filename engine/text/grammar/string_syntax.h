// The grammar of a string in one way of quoting it, quotes included.
#pragma once

#include <string_view>
#include <vector>

#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/notation.h"

namespace bramble {

class StringSyntax {
 public:
  using Rule = GrammarBuilder::Rule;

  StringSyntax(GrammarBuilder& builder, const Quoting& quoting, SchemaUse use, bool is_name)
      : builder_(builder), quoting_(quoting), use_(use), is_name_(is_name) {}

  // Lengths count characters. These two throw Unenforceable.
  Rule any(size_t least, size_t most);
  Rule matching(const Automaton& characters, size_t most);
  // Without the first `skipped` bytes of its opening quote.
  Rule exactly(std::string_view text, size_t skipped = 0);
  // The same in steps, of which texts that begin alike share the first. Empty if it cannot be written.
  std::vector<Rule> in_steps(std::string_view name);

 private:
  bool is_bare_name() const { return is_name_ && quoting_.open.empty(); }
  bool is_untyped() const { return !is_name_ && quoting_.open.empty(); }
  bool can_hold(std::string_view text) const;
  SymbolSet escaped_characters() const;
  SymbolSet variously_spelled() const;
  char32_t quote() const { return static_cast<uint8_t>(quoting_.close[0]); }
  Rule any_json_escape();
  Rule any_json_character();
  Rule json_string_without_close(size_t least, size_t most);
  Rule rest_of_python_string();
  Rule character(const SymbolSet& characters);
  Rule usual_spelling(const SymbolSet& characters);
  Rule other_spellings(const SymbolSet& characters);
  Rule with_bare_quotes(const Automaton& characters, size_t most);

  GrammarBuilder& builder_;
  const Quoting& quoting_;
  SchemaUse use_;
  bool is_name_;
};

}  // namespace bramble
