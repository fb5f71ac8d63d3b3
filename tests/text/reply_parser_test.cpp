#include "tests/text/reply_judge.h"

namespace bramble {
namespace {

TEST_CASE("reasoning counts only at the start, and only in a format that has it") {
  const ReplyJudge possible({Reasoning::possible});
  CHECK(possible.parse("\n<think>\na < b\n</think>\n\nYes \n") == "a < b|Yes \n");
  CHECK(possible.parse(" <thing> <think>a</think>") == "| <thing> <think>a</think>");
  CHECK(possible.parse("<think>\n\n</think>\n\nx</think>") == "|x</think>");
  CHECK(possible.parse("<think>cut </thi") == "cut </thi|");
  CHECK(possible.parse("<thi") == "|<thi");
  CHECK(ReplyJudge({Reasoning::open}).parse("\nso</think> ok") == "so|ok");
  CHECK(ReplyJudge(ReplyFormat()).parse("<think>a</think> <tool_call>{") == "|<think>a</think> <tool_call>{");
}

TEST_CASE("a call that is cut short keeps what it has") {
  const ReplyJudge hermes(format_in("Hermes"));
  CHECK(hermes.parse(R"(<tool_call>{"name": "f", "arguments": {"a)") == R"(||0f{"a)");
  CHECK(hermes.parse(R"(x <tool_call>{"name": "f)") == "|x");
  CHECK(hermes.parse("x <tool_c") == "|x <tool_c");
}

TEST_CASE("text that cannot begin a marker is not held back") {
  ReplyParser parser(format_in("Hermes"));
  CHECK(parser.push("a <").content == "a");
  CHECK(parser.push("b").content == " <b");
}

TEST_CASE("a string without quotes streams once it cannot be anything else") {
  ReplyParser parser = ReplyJudge(format_in("Qwen XML")).parser();
  CHECK(parser.push("<function=f>\n<parameter=a>\n12").calls.at(0).arguments == R"({"a": )");
  CHECK(parser.push(" b\n").calls.at(0).arguments == R"("12 b)");
  CHECK(parser.push("c").calls.at(0).arguments == R"(\nc)");
}

TEST_CASE("any jumble of a dialect's markers is read the same however it is cut") {
  std::minstd_rand random(2);
  for (const Dialect& dialect : all_dialects()) {
    std::vector<std::string> bits{"f", "{", "}", "\"", "\\", "<", " ", "\n", "é"};
    for (const Place& place : dialect.places) {
      for (const Exit& exit : place.exits) bits.push_back(exit.marker);
    }
    const ReplyJudge judge(format_in(dialect.name));
    size_t with_reasoning = 0;
    for (int trial = 0; trial < 150; ++trial) {
      std::string text(trial % 2 == 0 ? dialect.reasoning.opening : "");
      for (size_t count = random() % 12; count > 0; --count) text += bits[random() % bits.size()];
      CAPTURE(text);
      with_reasoning += judge.parse(text).starts_with('|') ? 0 : 1;
    }
    CHECK(with_reasoning > 20);
  }
}

}  // namespace
}  // namespace bramble
