#include <fmt/format.h>

#include "engine/text/utf8.h"
#include "tests/text/reply_judge.h"

namespace bramble {
namespace {

// A call of f without arguments, with its marker.
std::string call_in(const Dialect& dialect) {
  const std::string object = R"({"name": "f", "arguments": {}})";
  const std::map<std::string_view, std::string> calls{
      {"Llama 3", R"(<|python_tag|>{"name": "f", "parameters": {}})"},
      {"Mistral (list)", "[TOOL_CALLS][" + object + "]"},
      {"Mistral (named)", "[TOOL_CALLS]f[ARGS]{}"},
      {"Qwen XML", "<tool_call>\n<function=f>\n</function>\n</tool_call>"},
      {"Gemma 4", "<|tool_call>call:f{}<tool_call|>"},
      {"harmony", "<|channel|>commentary to=functions.f<|message|>{}"},
      {"LFM", "<|tool_call_start|>[f()]<|tool_call_end|>"},
      {"Granite 3", "<|tool_call|>[" + object + "]"},
      {"Granite 3.2", "<|tool_call|>[" + object + "]"}};
  return calls.contains(dialect.name) ? calls.at(dialect.name) : "<tool_call>" + object + "</tool_call>";
}

// Grows replies from the bits that the grammar allows. Returns how many steps were within reasoning.
size_t check_random_replies(const ReplyFormat& format, bool must_call) {
  const std::string call = call_in(*format.dialect);
  std::vector<std::string> bits{" ", "\t", "\r\n", "\f", "\n\n\n\n", "x", "{}", call};
  bits.insert(bits.end(), 3, std::string(format.dialect->reasoning.start()));
  for (const Place& place : format.dialect->places) {
    for (const Exit& exit : place.exits) bits.push_back(exit.marker);
  }
  ReplyJudge judge(format, must_call);
  std::minstd_rand random(3);
  size_t in_reasoning = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::string text;
    for (int step = 0; step < 10; ++step) {
      const std::string& bit = bits[random() % bits.size()];
      if (!judge.may_begin(text + bit)) continue;
      text += bit;
      CAPTURE(text);
      ReplyParser parser = judge.parser();
      ReplyText parts = parser.push(text);
      if (parser.is_reasoning()) {
        ++in_reasoning;
        REQUIRE(judge.accepts((text + format.end_of_reasoning()).append(call)));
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
  for (const Dialect& dialect : all_dialects()) {
    CAPTURE(std::string(dialect.name));
    for (const Reasoning reasoning : {Reasoning::possible, Reasoning::open}) {
      CHECK(check_random_replies({reasoning, &dialect, {"f"}}, false) > 5);
      CHECK(check_random_replies({reasoning, &dialect, {"f"}}, true) > 5);
      CHECK(check_random_replies({reasoning, &dialect, {"f"}, true}, false) > 5);
    }
  }
  CHECK(ReplyJudge(format_in("Hermes")).accepts("\t\r\n\n\n\n<think>a</think>b"));
}

TEST_CASE("JSON content is never taken for a call") {
  for (const Dialect& dialect : all_dialects()) {
    ReplyJudge judge({Reasoning::none, &dialect, {"f"}, true});
    for (const std::string& content :
         {std::string(R"({"name": "f", "parameters": {}})"),
          nlohmann::json{{"a", call_in(dialect) + "<|end|><channel|>"}}.dump()}) {
      CHECK(judge.read(content) == "|" + content);
    }
    CHECK(judge.read("\n" + call_in(dialect)) == "||0f{}");
  }
}

// Writes byte by byte as a model that knows nothing would, but for a liking for signs.
std::string random_reply(ReplyJudge& judge, std::minstd_rand& random) {
  const std::vector<std::string> signs{
      "\"", "'",  "\\", "\n</parameter>", "</parameter>", "<|\"|>", ",", ")", "}", "]", "</function>", "None",
      "1",  "\n", ":",  "true",           "\\ud",         ">\n",    "é", "="};
  std::string text;
  while (!judge.accepts(text) && text.size() < 300) {
    if (const std::string& sign = signs[random() % signs.size()]; judge.may_begin(text + sign)) {
      text += sign;
      continue;
    }
    const std::bitset<256> bytes = judge.outlook(text).bytes;
    size_t byte = '!' + random() % 94;
    while (!bytes[byte]) byte = (byte + 1) % 256;
    text += static_cast<char>(byte);
  }
  return text;
}

TEST_CASE("whatever the grammar allows in another notation becomes JSON that fits the schema") {
  const char* schema = R"({"required": ["a", "b", "c", "d", "e"], "properties": {
      "a": {"type": "string", "minLength": 1, "maxLength": 3}, "b": {"enum": ["1", 2, "None", "it's\n"]},
      "c": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 2}]},
      "d": {"type": "object", "additionalProperties": {"type": "boolean"}}, "e": {}}})";
  std::minstd_rand random(4);
  for (const char* dialect : {"Qwen XML", "Gemma 4", "LFM"}) {
    ReplyJudge judge(format_in(dialect, {"f"}, Reasoning::none), true, schema);
    size_t checked = 0;
    for (int trial = 0; trial < 40; ++trial) {
      const std::string text = random_reply(judge, random);
      if (!judge.accepts(text) || !is_valid_utf8(text)) continue;
      CAPTURE(text);
      const auto values = nlohmann::json::parse(judge.parser().finish(text).calls.at(0).arguments);
      const size_t length = count_characters(values.at("a").get<std::string>());
      CHECK((length >= 1 && length <= 3));
      CHECK(std::ranges::count(nlohmann::json{"1", 2, "None", "it's\n"}, values.at("b")) == 1);
      CHECK((values.at("c").is_string() || values.at("c").get<double>() >= 2));
      for (const auto& [name, value] : values.at("d").items()) CHECK(value.is_boolean());
      CHECK(values.size() == 5);
      ++checked;
    }
    CHECK(checked >= 10);
  }
}

TEST_CASE("as many tools as a request may have can take their arguments in any order") {
  ReplyFormat format = format_in("LFM", {});
  for (int tool = 0; tool < 512; ++tool) format.tools.push_back("f" + std::to_string(tool));
  ReplyJudge judge(format, true, R"({"properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}}})");
  CHECK(judge.read("<|tool_call_start|>[f511(f=1, a=2)]<|tool_call_end|>") == R"(||0f511{"f": 1, "a": 2})");
}

TEST_CASE("guides that use up their share of the work leave enough for the reply's grammar") {
  nlohmann::ordered_json schema;
  schema["properties"]["n"] = {{"type", "integer"}};
  for (int level = 0; level < 30; ++level) {  // each doubles the work
    const nlohmann::ordered_json next{{"$ref", "#/$defs/" + std::to_string(level + 1)}};
    schema["$defs"][std::to_string(level)]["allOf"] = {next, next};
  }
  schema["$ref"] = "#/$defs/0";
  ReplyFormat format = format_in("Llama 3", {});
  for (int tool = 0; tool < 512; ++tool) {
    format.tools.push_back(fmt::format("{0:03}{1:x<58}{0:03}", tool, ""));
  }
  ReplyJudge judge(format, false, schema.dump().c_str(), SchemaUse::guide);
  const auto accepts = [&](const std::string& name, const char* arguments) {
    return judge.accepts(R"({"name": ")" + name + R"(", "parameters": )" + arguments + "}");
  };
  for (const std::string& name : {format.tools.front(), format.tools.back()}) {
    CHECK(accepts(name, R"({"m": [], "n": 1})"));
    CHECK_FALSE(accepts(name, "[]"));
  }
  CHECK_FALSE(accepts(format.tools.front(), R"({"n": "1"})"));
}

TEST_CASE("Llama 3's grammar takes as many tools, with names as long, as a request may have") {
  ReplyFormat format = format_in("Llama 3", {});
  for (int tool = 0; tool < 512; ++tool) format.tools.push_back(std::to_string(tool) + std::string(125, 'x'));
  ReplyJudge judge(format);
  const std::string opening = R"({"name": ")" + format.tools.back();
  CHECK(judge.accepts(opening + R"(", "parameters": {}})"));
  CHECK(judge.accepts(opening + R"(y" is no tool)"));
  CHECK_FALSE(judge.may_begin(opening + R"(" is no call)"));
}

}  // namespace
}  // namespace bramble
