// The grammar that keeps a reply to its format: sound calls of known tools, and content of a given shape.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/text/chat/reply_format.h"
#include "engine/text/grammar/grammar.h"

namespace bramble {

constexpr size_t max_parallel_calls = 64;

struct ReplyRules {
  std::optional<GrammarBuilder::Rule> content;  // given exactly if the format is JSON
  std::vector<GrammarBuilder::Rule> arguments;  // one for each of the format's tools
  bool must_call = false;
  size_t most_calls = max_parallel_calls;
};

// Lets the reply call a tool with the objects that fit its schema. Throws GrammarError, as
// json_schema_rule does.
void add_tool(GrammarBuilder& builder, const std::string& name, const nlohmann::ordered_json& parameters,
              SchemaUse use, ReplyFormat& format, ReplyRules& rules);

// Null if any text will do. Throws GrammarError.
std::shared_ptr<const Grammar> reply_grammar(GrammarBuilder& builder, const ReplyFormat& format,
                                             const ReplyRules& rules);

}  // namespace bramble
