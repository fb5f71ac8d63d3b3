// JSON's values as grammar rules, in JSON's own notation or another. No rule starts or ends with whitespace.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/notation.h"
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

  // A guide has more ways to write the same value.
  JsonSyntax(GrammarBuilder& builder, SchemaUse use, const Notation& notation = json_notation(),
             bool is_name = false)
      : builder_(builder), use_(use), notation_(&notation), is_name_(is_name) {}

  const Notation& notation() const { return *notation_; }
  // Tells syntaxes apart in the names of shared rules.
  std::string id() const;
  // The syntax of members and items, and the one whose strings are the names of members.
  JsonSyntax inside() const { return JsonSyntax(builder_, use_, notation_->inside()); }
  JsonSyntax names() const { return JsonSyntax(builder_, use_, *notation_, true); }
  JsonSyntax as_json() const { return JsonSyntax(builder_, use_); }

  Rule any_value() const;
  Rule any_object() const;
  Rule constant(const nlohmann::ordered_json& value) const;
  Rule number(const NumberRange& range, bool integers_only) const;
  // Lengths count characters. In other notations than JSON's, both may throw Unenforceable.
  Rule string(size_t least, size_t most) const;
  Rule string(const Automaton& characters, size_t most) const;
  // Its items are the `first` ones, as far as it goes, and then any number of `rest`.
  Rule array(std::vector<Rule> first, Rule rest, size_t least, size_t most) const;
  // These members, each once. They come in this order, unless this is a guide or the notation allows others.
  // Only a guide heeds the rest: a member that may come besides, again and again, and limits on their number.
  Rule object(const std::vector<Member>& members, Rule other = {}, bool may_be_empty = true,
              size_t most = GrammarBuilder::unbounded) const;
  Rule member(Rule name, Rule value) const;
  Rule map(Rule name, Rule value, size_t least, size_t most) const;

 private:
  template <typename Make>
  Rule in_any_quotes(Make make) const;
  Rule exact_string(std::string_view text, size_t skipped = 0) const;
  Rule any_name() const { return names().string(0, GrammarBuilder::unbounded); }
  Rule ended(Rule value) const;
  Rule spaced(std::string_view sign) const;
  Rule optional_space() const;
  Rule in_order(const std::vector<Member>& members) const;
  Rule in_any_order(const std::vector<Member>& members, Rule other, size_t most) const;
  Rule list(std::vector<Rule> first, Rule rest, Rule separator, size_t least, size_t most) const;
  Rule enclosed(bool is_array, Rule content, bool may_be_empty) const;

  GrammarBuilder& builder_;
  SchemaUse use_;
  const Notation* notation_;
  bool is_name_;
};

}  // namespace bramble
