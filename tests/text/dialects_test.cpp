#include <ranges>

#include "engine/text/chat/chat_format.h"
#include "engine/text/chat/conversation.h"
#include "tests/generate/byte_vocabulary.h"
#include "tests/text/reply_judge.h"

namespace bramble {
namespace {

constexpr const char* typed_schema = R"({"required": ["s"], "properties": {"s": {"type": "string"},
    "n": {"type": "integer", "maximum": 9}, "b": {"type": ["boolean", "null"]}, "o": {}}})";

TEST_CASE("Hermes") {
  ReplyJudge judge(format_in("Hermes"));
  CHECK(judge.read("<think>r</think>On it.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": [1, {}]}}\n"
                   "</tool_call>\n"
                   R"(<tool_call>{"name":"go","arguments":{"s": "}\"</tool_call>\\"} }</tool_call>)") ==
        R"(r|On it.|0f{"a": [1, {}]}|1go{"s": "}\"</tool_call>\\"})");
  CHECK(judge.read("<think>a <tool_call></think>b") == "a <tool_call>|b");
  CHECK(judge.read(R"(<tool_call>{"name": "g", "arguments": {}}</tool_call>)") == "refused");
}

TEST_CASE("Llama 3") {
  ReplyJudge judge(format_in("Llama 3"));
  CHECK(judge.read(R"(<|python_tag|>{"name": "f", "parameters": {}}; {"name":"go", "parameters": {}})") ==
        "||0f{}|1go{}");
  CHECK(judge.read(R"( {"type": "function", "name": "go", "parameters": {"n": 1}})") == R"(||0go{"n": 1})");
  CHECK(judge.read(R"({"name": "fred", "parameters": {}})") == R"(|{"name": "fred", "parameters": {}})");
}

TEST_CASE("Mistral's list") {
  CHECK(ReplyJudge(format_in("Mistral (list)"))
            .read(R"([TOOL_CALLS] [{"name": "f", "arguments": {}, "id": "a1"}, )"
                  R"({"name": "go", "arguments": {"name": 1}}])") == R"(||0f{}|1go{"name": 1})");
}

TEST_CASE("Mistral's named calls") {
  ReplyJudge judge(format_in("Mistral (named)", {"f", "f2"}));
  CHECK(
      judge.read(R"([THINK]r[/THINK]c[TOOL_CALLS]f2[ARGS]{"a": "[ARGS]"}[TOOL_CALLS]f[CALL_ID]a1[ARGS]{})") ==
      R"(r|c|0f2{"a": "[ARGS]"}|1f{})");
  CHECK(judge.read("[THINK]r[TOOL_CALLS]f[ARGS]{}") == "r||0f{}");
}

TEST_CASE("Qwen's XML") {
  ReplyJudge judge(format_in("Qwen XML", {"f", "go"}, Reasoning::open), false, typed_schema);
  const auto call_with = [&](const std::string& parameters) {
    return judge.read("</think><tool_call>\n<function=f>\n" + parameters + "</function>\n</tool_call>");
  };
  const auto tag = [](const std::string& name, const std::string& value) {
    return "<parameter=" + name + ">\n" + value + "\n</parameter>\n";
  };
  CHECK(call_with(tag("s", "7") + tag("n", "7") + tag("b", "None") + tag("o", R"({"a":[true]})")) ==
        R"(||0f{"s": "7", "n": 7, "b": null, "o": {"a":[true]}})");
  CHECK(call_with(tag("s", "\n \"a\\\" </b>\n") + tag("b", "True") + tag("o", "Truest")) ==
        R"(||0f{"s": "\n \"a\\\" </b>\n", "b": true, "o": "Truest"})");
  CHECK(call_with("<parameter=s>\nNone</parameter>") == R"(||0f{"s": "None"})");
  CHECK(call_with(tag("s", "") + tag("n", "10")) == "refused");
  CHECK(call_with(tag("n", "1")) == "refused");
  CHECK(call_with(tag("o", R"(["<\/parameter>\u00e9"])") + tag("s", "")) ==
        R"(||0f{"o": ["<\/parameter>\u00e9"], "s": ""})");
  CHECK(call_with(tag("o", R"(["</parameter>"])") + tag("s", "")) == "refused");

  const std::string bare = "<function=go>\n" + tag("s", "") + "</function>";
  CHECK(judge.read("r\n<tool_call>\n" + bare + "\n</tool_call>") == R"(r||0go{"s": ""})");
  CHECK(judge.read("r</think>c\n" + bare + "\n" + bare) == R"(r|c|0go{"s": ""}|1go{"s": ""})");
  CHECK(judge.read("<think>\nuse <tool_call> tags</think></think>\nc") == "use <tool_call> tags|c");
}

TEST_CASE("Gemma 4") {
  ReplyJudge judge(format_in("Gemma 4"), false, typed_schema);
  CHECK(judge.read("<|channel>thought\nr\n<channel|>c<|tool_call>call:f{b:None,n:-1,"
                   R"(o:{k 1:[<|"|>"\<|"|>,{}],<|"|>a:b<|"|>:1e5},s:<|"|>},<|"|>}<tool_call|>)") ==
        R"(r|c|0f{"b": null, "n": -1, "o": {"k 1": ["\"\\", {}], "a:b": 1e5}, "s": "},"})");
  CHECK(judge.read(R"(<|tool_call>call:f{s:<|"|><|"|>, n: 1}<tool_call|>)") == R"(||0f{"s": "", "n": 1})");
  CHECK(judge.read("<|tool_call>call:f{s:1}<tool_call|>") == "refused");

  const std::string call = R"(:go{s:<|"|>a<|"|>}<tool_call|>)";
  for (const std::string before : {"<channel|>call", "<|tool_call>call", "<channel|><|tool_call>"}) {
    CHECK(judge.read(("<|channel>thought\nr" + before).append(call)) == R"(r||0go{"s": "a"})");
  }
  for (ReplyJudge each : {judge, ReplyJudge(format_in("Gemma 4", {}))}) {
    CHECK(each.read("<|channel><|channel>thought<channel|>c<|channel>thought\n<channel|><channel|>") == "|c");
    CHECK(each.read("thought\nr<channel|>a<channel|> b") == "r|a b");
    CHECK(each.read("Write <|channel> first.") == "|Write <|channel> first.");
  }
}

TEST_CASE("harmony") {
  ReplyJudge judge(format_in("harmony"));
  const std::string thought = "<|channel|>analysis<|message|>r<|end|><|start|>assistant";
  for (const std::string header :
       {" to=functions.f<|channel|>commentary json", "<|channel|>commentary to=functions.f <|constrain|>json",
        "<|channel|>analysis to=functions.f", "<|channel|>commentary to=functions.f<|channel|>commentary"}) {
    CHECK(judge.read(thought + header + R"(<|message|>{"a": "<|end|>"})") == R"(r||0f{"a": "<|end|>"})");
  }
  CHECK(
      judge.read("<|channel|>commentary<|message|>c<|end|><|start|>assistant to=functions.go<|message|>{}") ==
      "|c|0go{}");
  CHECK(judge.read("<|channel|>commentary to=assistant" + thought + "<|channel|>final<|message|>c") == "r|c");
  CHECK(judge.read("<|channel|>analysis<|message|>r<|channel|>final<|message|>c") == "r|c");
  CHECK(judge.read("<|channel|>final<|message|>See <|channel|> here.") == "|See <|channel|> here.");
  CHECK(judge.read(thought + thought + "<|channel|>final<|message|>c") == "refused");

  const std::string built_in = thought + "<|channel|>commentary to=python code<|message|>1";
  CHECK(judge.read(built_in) == "refused");
  ReplyJudge toolless(format_in("harmony", {}));
  CHECK(toolless.read(built_in) == "r1|");
  CHECK(toolless.read("<|channel|>what?<|end|><|start|>assistant<|channel|>final<|message|>c") == "|c");
  ReplyFormat json = format_in("harmony", {});
  json.is_json = true;
  CHECK(ReplyJudge(json).read(thought + "<|channel|>final <|constrain|>json<|message|>{}") == "r|{}");
}

TEST_CASE("LFM") {
  ReplyJudge judge(format_in("LFM"), false, typed_schema);
  const auto calls = [&](const std::string& list) {
    return judge.read("<|tool_call_start|>[" + list + "]<|tool_call_end|>");
  };
  CHECK(calls(R"(f(s="a\n\"\x41\ud83d\ude00\ud83d\d", b=true), go(s='', o={'k': [None, "'"], "l": 1.5}))") ==
        R"(||0f{"s": "a\n\"A😀�\\d", "b": true}|1go{"s": "", "o": {"k": [null, "'"], "l": 1.5}})");
  CHECK(calls("f(s='it's 'a'\nb\\'', n=9)") == R"(||0f{"s": "it's 'a'\nb'", "n": 9})");
  CHECK(calls("f(s='', n=10)") == "refused");
  CHECK(judge.read("<think>r</think>See [f(s='')].") == "r|See [f(s='')].");
}

TEST_CASE("arguments that are not JSON come in any order") {
  const auto arguments_of = [](const std::string& required, const std::string& optional,
                               const std::string& given) {
    nlohmann::ordered_json schema;
    for (const char name : optional + required) schema["properties"][std::string{name}] = {{"const", 1}};
    for (const char name : required) schema["required"].push_back(std::string{name});
    std::string list;
    for (const char name : given) list += std::string(list.empty() ? "" : ",") + name + ":1";
    ReplyJudge judge(format_in("Gemma 4"), false, schema.dump().c_str());
    return judge.accepts("<|tool_call>call:f{" + list + "}<tool_call|>");
  };
  for (const char* optional : {"xy", "stuvwxy"}) {
    for (const char* given : {"ab", "ba", "ybxa", "bayx"}) CHECK(arguments_of("ab", optional, given));
    for (const char* given : {"", "a", "yxb", "aba", "abz", "xabx"}) {
      CHECK_FALSE(arguments_of("ab", optional, given));
    }
    for (const char* given : {"", "y", "yx"}) CHECK(arguments_of("", optional, given));
  }
  CHECK(arguments_of("gfedcba", "", "gfedcba"));
  CHECK(arguments_of("gfedcba", "", "abcdefg"));
  CHECK_FALSE(arguments_of("gfedcba", "", "bacdefg"));
}

TEST_CASE("Granite 3") {
  ReplyJudge judge(format_in("Granite 3"));
  for (const std::string marker : {"<|tool_call|>", "<tool_call>", ""}) {
    CHECK(judge.read(marker + R"([{"name": "f", "arguments": {}}, {"name": "go", "arguments": {}}])") ==
          "||0f{}|1go{}");
  }
  CHECK(judge.read("<think>r</think><response>c</response>") == "r|c");
  CHECK(judge.read("<response>c</response>") == "|<response>c</response>");
  CHECK(
      ReplyJudge(format_in("Granite 3.2")).read("Here is my thought process:\nr\nHere is my response:\nc") ==
      "r|c");
}

// The prompt for a call and its result, with each run of the request's text between « and ».
std::string history_in(const std::string& source, const char* variables = "{}") {
  using Document = nlohmann::ordered_json;
  const Vocabulary vocabulary = byte_vocabulary();
  const std::string list = "{% if messages[0].content != 'u' %}{{ tools }}{% endif %}";
  const ChatFormat format(ChatTemplate(list + source, vocabulary), vocabulary);
  const Conversation conversation{
      Document::parse(R"([{"role": "user", "content": "u"}, {"role": "assistant", "content": "",
          "reasoning_content": "r", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments":
          {"s": "<|x|>\"", "o": {"k": [true, null]}}}}]}, {"role": "tool", "tool_call_id": "1", "content": "7"}])"),
      Document::parse(R"([{"function": {"name": "f"}}])"), Document::parse(variables)};
  const MarkedText prompt = format.render(conversation).text;
  std::string text = prompt.text();
  for (const MarkedText::Range mark : std::views::reverse(prompt.marks())) {
    text.insert(mark.end, "»").insert(mark.begin, "«");
  }
  return text;
}

TEST_CASE("calls that a template leaves out have real markers, and arguments that are only text") {
  const std::string contents = "{% for m in messages %};{{ m.content }}{% endfor %}";
  CHECK(
      history_in("List of tools:" + contents) ==
      R"(List of tools:;«u»;<|tool_call_start|>«[f(s="<|x|>\"", o={"k": [True, None]})]»<|tool_call_end|>;«7»)");
  CHECK(history_in("<|tool_call|> followed by a JSON list" + contents + "{{ thinking }}",
                   R"({"enable_thinking": true})")
            .ends_with(
                R"(;<|tool_call|>«[{"name": "f", "arguments": {"s": "<|x|>\"", "o": {"k": [true, null]}}}]»)"
                ";«7»True"));
}

TEST_CASE("past reasoning becomes a chunk of the content for a template that looks for it there") {
  CHECK(history_in("{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
                   "[THINK]{{ m.content[0].thinking }}[/THINK]{% endif %}{% for c in m.tool_calls %}"
                   "[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments.probe_key }}"
                   "{% endfor %}{% endfor %}") == "«u»[THINK]«r»[/THINK][TOOL_CALLS]«f»[ARGS]«7»");
}

TEST_CASE("a template that refuses an empty turn gets an empty chunk") {
  const Vocabulary vocabulary = byte_vocabulary();
  const char* source = "{% for m in messages %}{{ m.content or raise_exception('empty') }};{% endfor %}";
  const Conversation conversation{nlohmann::ordered_json::parse(
      R"([{"role": "user", "content": "u"}, {"role": "assistant", "content": ""}])")};
  CHECK(ChatFormat(ChatTemplate(source, vocabulary), vocabulary).render(conversation).text.text() ==
        "u;[{'type': 'text', 'text': ''}];");
}

TEST_CASE("a level of effort that a template refuses becomes the nearest that it takes") {
  const Vocabulary vocabulary = byte_vocabulary();
  const char* source =
      "{% if reasoning_effort | default('low') not in ['low', 'medium', 'xhigh'] %}{{ "
      "raise_exception('level') }}"
      "{% endif %}{{ messages[0].content }} {{ reasoning_effort }}";
  const ChatFormat format(ChatTemplate(source, vocabulary), vocabulary);
  const auto prompt_for = [&](const char* level) {
    Conversation conversation{nlohmann::ordered_json::parse(R"([{"role": "user", "content": "u"}])")};
    conversation.variables["reasoning_effort"] = level;
    return format.render(conversation).text.text();
  };
  for (const char* level : {"none", "minimal", "low"}) CHECK(prompt_for(level) == "u low");
  CHECK(prompt_for("medium") == "u medium");
  for (const char* level : {"high", "xhigh", "max"}) CHECK(prompt_for(level) == "u xhigh");
}

TEST_CASE("a template without tools keeps its own reasoning, and gets Hermes's calls") {
  ReplyJudge judge({Reasoning::possible, &generic_dialect("Begin with [THINK]."), {"f"}});
  CHECK(judge.read(R"([THINK]r[/THINK][TOOL_CALLS]<tool_call>{"name": "f", "arguments": {}}</tool_call>)") ==
        "r|[TOOL_CALLS]|0f{}");
}

}  // namespace
}  // namespace bramble
