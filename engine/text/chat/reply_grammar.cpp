#include "engine/text/chat/reply_grammar.h"

#include <nlohmann/json.hpp>

#include "engine/text/grammar/json_schema.h"

namespace bramble {
namespace {

class ReplyGrammar {
 public:
  using Rule = GrammarBuilder::Rule;

  ReplyGrammar(GrammarBuilder& builder, const ReplyFormat& format, const ReplyRules& rules)
      : builder_(builder),
        format_(format),
        rules_(rules),
        space_(builder.whitespace()),
        gap_(builder.repeat(builder.choice({text(" "), text("\n")}), 0, 3)) {}

  Rule whole() {
    const Rule rest = answer();
    if (format_.reasoning == Reasoning::none) return rest;
    const Rule reasoned = builder_.sequence({builder_.text_through(reasoning_end), rest});
    if (format_.reasoning == Reasoning::open) return reasoned;
    return builder_.choice({builder_.sequence({gap_, text(reasoning_start), reasoned}), rest});
  }

 private:
  Rule text(std::string_view bytes) { return builder_.literal(bytes); }

  Rule answer() {
    std::vector<Rule> ways;
    if (!rules_.must_call) ways.push_back(content());
    if (!format_.tools.empty()) ways.push_back(builder_.sequence({before_calls(), calls()}));
    return builder_.choice(std::move(ways));
  }

  Rule content() {
    if (rules_.content) return builder_.sequence({gap_, *rules_.content});
    if (format_.syntax != ToolSyntax::llama3) return builder_.text_without(format_.calls_start());
    std::vector<std::string> openings = format_.call_openings();
    if (format_.reasoning == Reasoning::possible) openings.emplace_back(reasoning_start);
    return builder_.text_not_starting_with(std::move(openings));
  }

  Rule before_calls() {
    if (format_.syntax == ToolSyntax::llama3) {
      return builder_.sequence({gap_, builder_.optional(text(llama3_calls_start))});
    }
    if (rules_.must_call || rules_.content) return builder_.sequence({gap_, text(format_.calls_start())});
    return builder_.text_through(format_.calls_start());
  }

  Rule calls() {
    const Rule one = call();
    const auto list = [&](Rule item, std::vector<Rule> separator) {
      separator.push_back(item);
      const Rule more = builder_.sequence(std::move(separator));
      return builder_.sequence({item, builder_.repeat(more, 0, rules_.most_calls - 1)});
    };
    switch (format_.syntax) {
      case ToolSyntax::hermes:
        return list(builder_.sequence({gap_, one, gap_, text(hermes_call_end)}),
                    {gap_, text(hermes_call_start)});
      case ToolSyntax::llama3:
        return list(one, {builder_.optional(text(";")), gap_});
      default:
        return builder_.sequence(
            {gap_, text("["), space_, list(one, {text(","), space_}), space_, text("]")});
    }
  }

  Rule key(const std::string& name) { return builder_.sequence({text('"' + name + "\":"), space_}); }
  Rule next_key(const std::string& name) { return builder_.sequence({text(","), space_, key(name)}); }

  // Up to the end of the tool's name.
  Rule opening(const std::string& name) {
    if (format_.syntax != ToolSyntax::llama3) return text('"' + name + '"');
    std::vector<Rule> openings;
    for (const std::string& spelling : llama3_openings(name)) openings.push_back(text(spelling));
    return builder_.choice(std::move(openings));
  }

  Rule call() {
    const bool is_llama3 = format_.syntax == ToolSyntax::llama3;
    const Rule arguments_key = next_key(is_llama3 ? "parameters" : "arguments");
    std::vector<Rule> tools;
    for (size_t i = 0; i < format_.tools.size(); ++i) {
      tools.push_back(builder_.sequence({opening(format_.tools[i]), arguments_key, rules_.arguments[i]}));
    }
    std::vector<Rule> parts;
    if (!is_llama3) parts = {text("{"), space_, key("name")};
    parts.push_back(builder_.choice(std::move(tools)));
    if (format_.syntax == ToolSyntax::mistral) {
      // Some of these models make up an id. It goes unused, but denying it would push them off their track.
      const nlohmann::ordered_json id{{"type", "string"}, {"maxLength", 9}};
      const Rule value = json_schema_rule(builder_, id, SchemaUse::strict);
      parts.push_back(builder_.optional(builder_.sequence({next_key("id"), value})));
    }
    parts.insert(parts.end(), {space_, text("}")});
    return builder_.sequence(std::move(parts));
  }

  GrammarBuilder& builder_;
  const ReplyFormat& format_;
  const ReplyRules& rules_;
  Rule space_;  // within JSON
  Rule gap_;    // around markers
};

}  // namespace

std::shared_ptr<const Grammar> reply_grammar(GrammarBuilder& builder, const ReplyFormat& format,
                                             const ReplyRules& rules) {
  if (!rules.content && format.tools.empty()) return nullptr;
  return builder.build(ReplyGrammar(builder, format, rules).whole());
}

}  // namespace bramble
