// JSON's own syntax as grammar rules. No rule starts or ends with whitespace.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "engine/text/grammar/grammar.h"
#include "engine/text/grammar/number_range.h"

namespace bramble {

class JsonSyntax {
 public:
  using Rule = GrammarBuilder::Rule;
  struct Member {
    std::string name;
    Rule value;
    bool is_required;
  };

  explicit JsonSyntax(GrammarBuilder& builder) : builder_(builder) {}

  Rule any_value();
  Rule any_object();
  Rule constant(const nlohmann::ordered_json& value);
  Rule number(const NumberRange& range, bool integers_only);
  // Lengths count characters.
  Rule string(size_t least, size_t most);
  Rule string(const Automaton& characters, size_t most);
  // Its items are the `first` ones, as far as it goes, and then any number of `rest`.
  Rule array(std::vector<Rule> first, Rule rest, size_t least, size_t most);
  // These members, in this order.
  Rule object(const std::vector<Member>& members);
  Rule map(Rule name, Rule value, size_t least, size_t most);

 private:
  Rule any_character();
  Rule character(const SymbolSet& characters);
  void add_multibyte(SymbolSet::Range range, std::vector<Rule>& options);
  Rule comma();
  Rule member(Rule name, Rule value);
  Rule list(std::vector<Rule> first, Rule rest, size_t least, size_t most);
  Rule enclosed(std::string_view brackets, Rule content, bool may_be_empty);

  GrammarBuilder& builder_;
};

}  // namespace bramble
