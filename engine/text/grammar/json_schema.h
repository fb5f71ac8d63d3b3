// JSON Schema as a grammar. docs/structured-output.md lists the keywords and the limits.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "engine/text/grammar/grammar.h"

namespace bramble {

struct Notation;

enum class SchemaUse {
  strict,  // every match is valid, and a keyword that cannot be enforced is refused
  guide,   // every value that a model could rightly write matches, and nothing is refused
};

// Neither rule takes whitespace before or after the value.
GrammarBuilder::Rule json_object_rule(GrammarBuilder& builder);
// If strict, throws GrammarError, which names the keyword and its place. A guide gets looser instead, and
// throws only if strict schemas have used the builder up. Keeps no reference to the schema.
GrammarBuilder::Rule json_schema_rule(GrammarBuilder& builder, const nlohmann::ordered_json& schema,
                                      SchemaUse use);

// What the members of an object may be, as JSON. Where strings have no quotes, a value is a string unless its
// rule here takes it.
struct MemberRules {
  struct Matched {
    GrammarBuilder::Rule name;  // as a JSON string
    GrammarBuilder::Rule value;
  };

  std::map<std::string, GrammarBuilder::Rule> listed;
  std::vector<Matched> matched;
  GrammarBuilder::Rule others;
};

struct ArgumentRules {
  GrammarBuilder::Rule whole;
  MemberRules members;  // only if the notation needs them
};

// Like json_schema_rule, for the objects that fit the schema, in any notation.
ArgumentRules argument_rules(GrammarBuilder& builder, const nlohmann::ordered_json& schema, SchemaUse use,
                             const Notation& notation);

}  // namespace bramble
