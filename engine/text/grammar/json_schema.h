// JSON Schema as a grammar. docs/structured-output.md lists the keywords and the limits.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/text/grammar/grammar.h"

namespace bramble {

enum class SchemaUse {
  strict,  // every match is valid, and a keyword that cannot be enforced is refused
  guide,   // such a keyword is ignored, and only size is refused
};

// Neither rule takes whitespace before or after the value.
GrammarBuilder::Rule json_object_rule(GrammarBuilder& builder);
// Throws GrammarError, which names the keyword and its place. Keeps no reference to the schema.
GrammarBuilder::Rule json_schema_rule(GrammarBuilder& builder, const nlohmann::ordered_json& schema,
                                      SchemaUse use);

}  // namespace bramble
