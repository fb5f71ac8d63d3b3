// A reply's grammar and its parser, side by side.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/text/chat/reply_grammar.h"
#include "engine/text/chat/reply_parser.h"
#include "engine/text/grammar/recognizer.h"

namespace bramble {

inline ReplyFormat format_in(std::string_view dialect, std::vector<std::string> tools = {"f", "go"},
                             Reasoning reasoning = Reasoning::possible) {
  const auto found = std::ranges::find(all_dialects(), dialect, &Dialect::name);
  REQUIRE(found != all_dialects().end());
  return {reasoning, &*found, std::move(tools)};
}

// Every tool has the same schema, and any object will do for JSON content.
class ReplyJudge {
 public:
  explicit ReplyJudge(ReplyFormat format, bool must_call = false, const char* schema = "{}",
                      SchemaUse use = SchemaUse::strict)
      : format_(std::move(format)) {
    GrammarBuilder builder;
    ReplyRules rules{.must_call = must_call};
    if (format_.is_json) rules.content = json_object_rule(builder);
    for (const std::string& name : std::exchange(format_.tools, {})) {
      add_tool(builder, name, nlohmann::ordered_json::parse(schema), use, format_, rules);
    }
    grammar_ = reply_grammar(builder, format_, rules);
    if (grammar_) recognizer_.emplace(grammar_);
  }

  Recognizer::Outlook outlook(std::string_view text) {
    return recognizer_->outlook(recognizer_->after(recognizer_->start(), text));
  }
  bool may_begin(std::string_view text) { return accepts(text) || outlook(text).bytes.any(); }
  bool accepts(std::string_view text) { return !grammar_ || outlook(text).is_complete; }
  ReplyParser parser() const { return ReplyParser(format_, grammar_); }

  // Reasoning, content, and each call, between bars. Also checks that other ways to cut the text give the
  // same.
  std::string parse(std::string_view text) const {
    const std::string whole = summary(parser().finish(text));
    std::minstd_rand random(1);
    for (const size_t longest : {1, 3, 11}) {
      ReplyParser in_pieces = parser();
      ReplyText sum;
      for (std::string_view rest = text; !rest.empty();) {
        const std::string_view piece = rest.substr(0, random() % (longest + 1));
        sum.append(in_pieces.push(piece));
        rest.remove_prefix(piece.size());
      }
      sum.append(in_pieces.finish(""));
      REQUIRE(summary(sum) == whole);
    }
    return whole;
  }

  // Like `parse`, for what the grammar allows.
  std::string read(std::string_view text) { return accepts(text) ? parse(text) : "refused"; }

 private:
  static std::string summary(const ReplyText& text) {
    std::string result = text.reasoning + "|" + text.content;
    for (const CallDelta& call : text.calls) {
      result += "|" + std::to_string(call.index) + call.name + call.arguments;
    }
    return result;
  }

  ReplyFormat format_;
  std::shared_ptr<const Grammar> grammar_;
  std::optional<Recognizer> recognizer_;
};

}  // namespace bramble
