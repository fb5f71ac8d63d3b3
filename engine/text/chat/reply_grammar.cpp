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
    return builder_.choice({builder_.sequence({before_reasoning(), text(reasoning_start), reasoned}), rest});
  }

 private:
  Rule text(std::string_view bytes) { return builder_.literal(bytes); }

  bool allows_free_text() const { return !rules_.must_call && !rules_.content; }

  // Free text may begin with any blanks, and the parser finds reasoning after all of those.
  Rule before_reasoning() {
    if (!allows_free_text()) return gap_;
    std::vector<Rule> each;
    for (const char blank : blanks) each.push_back(text({&blank, 1}));
    return builder_.repeat(builder_.choice(each), 0, GrammarBuilder::unbounded);
  }

  // The beginnings that the parser does not take for content.
  std::vector<std::string> other_openings() const {
    std::vector<std::string> openings = format_.call_openings();
    if (format_.reasoning == Reasoning::possible) openings.emplace_back(reasoning_start);
    return openings;
  }

  Rule answer() {
    std::vector<Rule> ways;
    if (!rules_.must_call) ways.push_back(content());
    if (!format_.tools.empty()) ways.push_back(builder_.sequence({before_calls(), calls()}));
    return builder_.choice(ways);
  }

  Rule content() {
    if (rules_.content) return builder_.sequence({gap_, *rules_.content});
    if (format_.content_end().empty()) return builder_.text_not_starting_with(other_openings());
    return builder_.text_without(format_.content_end(), other_openings());
  }

  Rule before_calls() {
    if (allows_free_text() && !format_.content_end().empty()) {
      return builder_.text_through(format_.content_end(), other_openings());
    }
    const Rule marker = text(format_.calls_start());
    const bool is_optional = format_.syntax == ToolSyntax::llama3 && !format_.is_json;
    return builder_.sequence({gap_, is_optional ? builder_.optional(marker) : marker});
  }

  Rule calls() {
    const Rule one = call();
    const auto list = [&](Rule item, std::vector<Rule> separator) {
      separator.push_back(item);
      const Rule more = builder_.sequence(separator);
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
    return builder_.choice(openings);
  }

  Rule call() {
    const bool is_llama3 = format_.syntax == ToolSyntax::llama3;
    const Rule arguments_key = next_key(is_llama3 ? "parameters" : "arguments");
    std::vector<Rule> tools;
    tools.reserve(format_.tools.size());
    for (size_t i = 0; i < format_.tools.size(); ++i) {
      tools.push_back(builder_.sequence({opening(format_.tools[i]), arguments_key, rules_.arguments[i]}));
    }
    std::vector<Rule> parts;
    if (!is_llama3) parts = {text("{"), space_, key("name")};
    parts.push_back(builder_.choice(tools));
    if (format_.syntax == ToolSyntax::mistral) {
      // Some of these models make up an id. It goes unused, but denying it would push them off their track.
      const nlohmann::ordered_json id{{"type", "string"}, {"maxLength", 9}};
      const Rule value = json_schema_rule(builder_, id, SchemaUse::strict);
      parts.push_back(builder_.optional(builder_.sequence({next_key("id"), value})));
    }
    parts.insert(parts.end(), {space_, text("}")});
    return builder_.sequence(parts);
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
