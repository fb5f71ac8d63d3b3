#include "engine/text/chat/reply_grammar.h"

#include <doctest/doctest.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/text/chat/reply_parser.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/recognizer.h"

namespace bramble {
namespace {

constexpr std::array all_syntaxes{ToolSyntax::hermes, ToolSyntax::llama3, ToolSyntax::mistral};

// Any object will do for a tool's arguments, and for JSON content.
class ReplyJudge {
 public:
  explicit ReplyJudge(const ReplyFormat& format, bool must_call = false)
      : recognizer_(grammar_for(format, must_call)) {}

  bool may_begin(std::string_view text) { return state_after(text) != Recognizer::dead; }
  bool accepts(std::string_view text) {
    return may_begin(text) && recognizer_.outlook(state_after(text)).is_complete;
  }

 private:
  static std::shared_ptr<const Grammar> grammar_for(const ReplyFormat& format, bool must_call) {
    GrammarBuilder builder;
    const GrammarBuilder::Rule object = json_object_rule(builder);
    ReplyRules rules{.arguments = std::vector(format.tools.size(), object), .must_call = must_call};
    if (format.is_json) rules.content = object;
    return reply_grammar(builder, format, rules);
  }

  Recognizer::State state_after(std::string_view text) {
    Recognizer::State state = recognizer_.start();
    for (const unsigned char byte : text) {
      const Recognizer::State known = recognizer_.next(state, byte);
      state = known == Recognizer::unknown ? recognizer_.learn(state, byte) : known;
    }
    return state;
  }

  Recognizer recognizer_;
};

std::string call_in(ToolSyntax syntax, const std::string& name) {
  const std::string start = R"({"name": ")" + name + "\", ";
  if (syntax == ToolSyntax::llama3) return "<|python_tag|>" + start + R"("parameters": {}})";
  const std::string call = start + R"("arguments": {}})";
  return syntax == ToolSyntax::hermes ? "<tool_call>" + call + "</tool_call>" : "[TOOL_CALLS][" + call + "]";
}

// Grows replies from the bits that the grammar allows. Returns how many steps were within reasoning.
size_t check_random_replies(const ReplyFormat& format, bool must_call) {
  const std::vector<std::string> bits{"<think>",
                                      "</think>",
                                      " ",
                                      "\t",
                                      "\r\n",
                                      "\f",
                                      "\n\n\n\n",
                                      "x",
                                      "{}",
                                      std::string(format.calls_start()),
                                      call_in(format.syntax, "f")};
  ReplyJudge judge(format, must_call);
  std::mt19937 random(3);
  size_t in_reasoning = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string text;
    for (int step = 0; step < 10; ++step) {
      const std::string& bit = bits[random() % bits.size()];
      if (!judge.may_begin(text + bit)) continue;
      text += bit;
      CAPTURE(text);
      ReplyParser parser(format);
      ReplyText parts = parser.push(text);
      if (parser.is_reasoning()) {
        ++in_reasoning;
        REQUIRE(judge.accepts(text + "\n</think>" + call_in(format.syntax, "f")));
        REQUIRE_FALSE(judge.accepts(text));
      } else if (judge.accepts(text)) {
        parts.append(parser.finish(""));
        if (must_call) REQUIRE_FALSE(parts.calls.empty());
        if (format.is_json) REQUIRE(nlohmann::json::accept(parts.content) == parts.calls.empty());
      }
    }
  }
  return in_reasoning;
}

TEST_CASE("the grammar is within the reasoning whenever the parser is") {
  for (const ToolSyntax syntax : all_syntaxes) {
    for (const Reasoning reasoning : {Reasoning::possible, Reasoning::open}) {
      CHECK(check_random_replies({reasoning, syntax, {"f"}}, false) > 50);
      CHECK(check_random_replies({reasoning, syntax, {"f"}}, true) > 50);
      CHECK(check_random_replies({reasoning, syntax, {"f"}, true}, false) > 50);
    }
    CHECK(ReplyJudge({Reasoning::possible, syntax, {"f"}}).accepts("\t\r\n\n\n\n<think>a</think>b"));
  }
}

TEST_CASE("JSON content is never taken for a call") {
  for (const ToolSyntax syntax : all_syntaxes) {
    const ReplyFormat format{Reasoning::none, syntax, {"f"}, true};
    ReplyJudge judge(format);
    for (const std::string content : {R"({"name": "f", "parameters": {}})", R"({"name": "f"})",
                                      R"({"a": "<tool_call> [TOOL_CALLS] <|python_tag|>"})"}) {
      CAPTURE(content);
      CHECK(judge.accepts(content));
      CHECK(ReplyParser(format).finish(content).content == content);
    }
    const std::string call = "\n" + call_in(syntax, "f");
    CHECK(judge.accepts(call));
    const ReplyText parts = ReplyParser(format).finish(call);
    CHECK(parts.content.empty());
    CHECK(parts.calls.at(0).name == "f");
  }
}

TEST_CASE("Llama 3's grammar takes as many tools, with names as long, as a request may have") {
  ReplyFormat format{Reasoning::possible, ToolSyntax::llama3};
  for (int tool = 0; tool < 512; ++tool) format.tools.push_back(std::to_string(tool) + std::string(125, 'x'));
  ReplyJudge judge(format);
  const std::string opening = R"({"name": ")" + format.tools.back();
  CHECK(judge.accepts(opening + R"(", "parameters": {}})"));
  CHECK(judge.accepts(opening + R"(y" is no tool)"));
  CHECK_FALSE(judge.may_begin(opening + R"(" is no call)"));
}

}  // namespace
}  // namespace bramble
