#include "engine/text/chat/reply_parser.h"

#include <doctest/doctest.h>

#include <random>

namespace bramble {
namespace {

// Reasoning, content, and each call, between bars.
std::string summary(const ReplyText& text) {
  std::string result = text.reasoning + "|" + text.content;
  for (const CallDelta& call : text.calls) {
    result += "|" + std::to_string(call.index) + call.name + call.arguments;
  }
  return result;
}

// Also checks that other ways to cut the text give the same.
std::string parse(const ReplyFormat& format, std::string_view text) {
  const std::string whole = summary(ReplyParser(format).finish(text));
  std::mt19937 random(1);
  for (size_t longest = 1; longest < 12; ++longest) {
    ReplyParser parser(format);
    ReplyText sum;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view piece = rest.substr(0, random() % (longest + 1));
      sum.append(parser.push(piece));
      rest.remove_prefix(piece.size());
    }
    sum.append(parser.finish(""));
    REQUIRE(summary(sum) == whole);
  }
  return whole;
}

ReplyFormat with_tools(ToolSyntax syntax) {
  return {Reasoning::possible, syntax, {"f", "go"}};
}

TEST_CASE("reasoning counts only at the start, and only in a format that has it") {
  const ReplyFormat possible{Reasoning::possible};
  CHECK(parse(possible, "\n<think>\na < b\n</think>\n\nYes \n") == "a < b|Yes \n");
  CHECK(parse(possible, " <thing> <think>a</think>") == "| <thing> <think>a</think>");
  CHECK(parse(possible, "<think>\n\n</think>\n\nx</think>") == "|x</think>");
  CHECK(parse(possible, "<think>cut </thi") == "cut </thi|");
  CHECK(parse(possible, "<thi") == "|<thi");
  CHECK(parse({Reasoning::open}, "\nso</think> ok") == "so|ok");
  CHECK(parse({}, "<think>a</think> <tool_call>{") == "|<think>a</think> <tool_call>{");
}

TEST_CASE("calls in each syntax") {
  CHECK(parse(with_tools(ToolSyntax::hermes),
              "<think>r</think>On it.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": [1, "
              "{}]}}\n</tool_call>\n"
              R"(<tool_call>{"name":"go","arguments":{"s": "}\"</tool_call>\\"} }</tool_call>)") ==
        R"(r|On it.|0f{"a": [1, {}]}|1go{"s": "}\"</tool_call>\\"})");
  CHECK(
      parse(
          with_tools(ToolSyntax::mistral),
          R"([TOOL_CALLS] [{"name": "f", "arguments": {}, "id": "{a,b:c}"}, {"name": "go", "arguments": {"name": 1}}])") ==
      R"(||0f{}|1go{"name": 1})");
  const ReplyFormat llama = with_tools(ToolSyntax::llama3);
  CHECK(parse(llama, R"(<|python_tag|>{"name": "f", "parameters": {}}; {"name":"go", "parameters": {}})") ==
        "||0f{}|1go{}");
  CHECK(parse(llama, R"( {"type": "function", "name": "go", "parameters": {"n": 1}})") == R"(||0go{"n": 1})");
  CHECK(parse(llama, R"({"name": "fred", "parameters": {}})") == R"(|{"name": "fred", "parameters": {}})");
}

TEST_CASE("a call that is cut short keeps what it has") {
  const ReplyFormat hermes = with_tools(ToolSyntax::hermes);
  CHECK(parse(hermes, R"(<tool_call>{"name": "f", "arguments": {"a)") == R"(||0f{"a)");
  CHECK(parse(hermes, R"(x <tool_call>{"name": "f)") == "|x");
  CHECK(parse(hermes, "x <tool_c") == "|x <tool_c");
}

TEST_CASE("text that cannot begin a marker is not held back") {
  ReplyParser parser(with_tools(ToolSyntax::hermes));
  CHECK(parser.push("a <").content == "a");
  CHECK(parser.push("b").content == " <b");
}

TEST_CASE("any jumble of markers is read the same however it is cut") {
  const std::vector<std::string> bits{"<think>",
                                      "</think>",
                                      "<tool_call>",
                                      "</tool_call>",
                                      "[TOOL_CALLS]",
                                      "<|python_tag|>",
                                      R"({"name": "f")",
                                      R"(, "arguments": )",
                                      "{",
                                      "}",
                                      "[",
                                      "]",
                                      "\"",
                                      "\\",
                                      ",",
                                      ":",
                                      "<",
                                      " ",
                                      "\n",
                                      "é"};
  std::mt19937 random(2);
  size_t with_calls = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text;
    for (size_t count = random() % 16; count > 0; --count) {
      text += bits[random() % (random() % 2 ? 8 : bits.size())];
    }
    ReplyFormat format = with_tools(static_cast<ToolSyntax>(random() % 3));
    format.reasoning = static_cast<Reasoning>(random() % 3);
    CAPTURE(text);
    with_calls += parse(format, text).find("|0") != std::string::npos;
  }
  CHECK(with_calls > 20);
}

}  // namespace
}  // namespace bramble
