// The grammar of a string in one way of quoting it, quotes included.
#pragma once

#include <string_view>
#include <vector>

#include "engine/text/grammar/grammar.h"
#include "engine/text/grammar/notation.h"

namespace bramble {

class StringSyntax {
 public:
  using Rule = GrammarBuilder::Rule;

  StringSyntax(GrammarBuilder& builder, const Quoting& quoting, bool is_name)
      : builder_(builder), quoting_(quoting), is_name_(is_name) {}

  // Lengths count characters. These two throw Unenforceable.
  Rule any(size_t least, size_t most);
  Rule matching(const Automaton& characters, size_t most);
  // Without the first `skipped` bytes of its opening quote.
  Rule exactly(std::string_view text, size_t skipped = 0);

 private:
  bool is_bare_name() const { return is_name_ && quoting_.open.empty(); }
  bool is_untyped() const { return !is_name_ && quoting_.open.empty(); }
  SymbolSet escaped_characters() const;
  Rule any_json_escape();
  Rule any_json_character();
  Rule json_string_without_close(size_t least, size_t most);
  Rule rest_of_python_string();
  Rule character(const SymbolSet& characters);
  void add_multibyte(SymbolSet::Range range, std::vector<Rule>& options);

  GrammarBuilder& builder_;
  const Quoting& quoting_;
  bool is_name_;
};

}  // namespace bramble
