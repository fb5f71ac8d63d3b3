#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "server/api/openai/routes.h"
#include "tests/server/api/byte_server.h"

namespace bramble {
namespace {

constexpr const char* turns =
    "{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}";

// A valid request, with these members added or replaced.
std::string body_with(const std::string& members) {
  Json body = Json::parse(R"({"model": "m", "messages": [{"role": "user", "content": "hi"}]})");
  body.update(Json::parse("{" + members + "}"));
  return body.dump();
}

Generation read_body(const std::string& body) {
  return ByteServer(turns).read(openai::read_chat_completion, body);
}

Request read(const std::string& members) {
  return read_body(body_with(members)).requests.value().at(0);
}

ApiError refusal_of(const std::string& body) {
  try {
    read_body(body);
  } catch (const std::exception& error) {
    return to_api_error(error);
  }
  return {200, "accepted"};
}

std::string render(const std::string& source, const std::string& members) {
  return Json::parse(ByteServer(source).read(openai::apply_template, body_with(members)))["prompt"];
}

TEST_CASE("every sampling field is read") {
  const Request request = read(R"("temperature": 1.5, "top_p": 0.5, "top_k": 7.0, "min_p": 0.25,
      "frequency_penalty": -1, "presence_penalty": 2, "repetition_penalty": 1.25, "repeat_last_n": -1,
      "seed": 18446744073709551615, "logit_bias": {"12": -100, "3": 0.5}, "stop": ["a", "", "b"],
      "ignore_eos": true, "cache_prompt": false, "logprobs": true, "top_logprobs": 20)");
  const SamplingSettings& sampling = request.sampling;
  CHECK(sampling.temperature == 1.5F);
  CHECK(sampling.top_p == 0.5F);
  CHECK(sampling.top_k == 7);
  CHECK(sampling.min_p == 0.25F);
  CHECK(sampling.frequency_penalty == -1);
  CHECK(sampling.presence_penalty == 2);
  CHECK(sampling.repeat_penalty == 1.25F);
  CHECK(sampling.repeat_last_n == -1);
  CHECK(sampling.seed == UINT64_MAX);
  CHECK(sampling.logit_bias == std::map<Token, float>{{3, 0.5F}, {12, -100}});
  CHECK(request.stop == std::vector<std::string>{"a", "b"});
  CHECK(request.ignore_eos);
  CHECK_FALSE(request.cache_prompt);
  CHECK(request.top_logprobs == 20);
}

TEST_CASE("other spellings and forms") {
  CHECK(read(R"("n_predict": 3, "max_tokens": 2, "max_completion_tokens": 1)").max_tokens == 1U);
  CHECK(read(R"("n_predict": 3, "max_tokens": 2, "max_completion_tokens": null)").max_tokens == 2U);
  CHECK(read(R"("n_predict": 3)").max_tokens == 3U);
  CHECK_FALSE(read(R"("n_predict": -1)").max_tokens);
  CHECK_FALSE(read(R"("seed": -1)").sampling.seed);
  CHECK(read(R"("top_k": -1)").sampling.top_k == 0);
  CHECK(read(R"("stop": "x")").stop == std::vector<std::string>{"x"});
}

TEST_CASE("nulls, unknown keys and values that change nothing are accepted") {
  const Request request = read(R"("temperature": null, "stop": null, "stream_options": null, "audio": null,
      "tools": [], "tool_choice": "auto", "n": 1, "response_format": {"type": "text"}, "typical_p": 1.0,
      "modalities": ["text"], "user": "me", "store": true, "from_the_future": {"a": 1})");
  CHECK(request.sampling.temperature == 0.8F);
}

TEST_CASE("a bad or unsupported field is refused by name") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("messages": [])", "messages"},
      {R"("messages": "hi")", "messages"},
      {R"("messages": [7])", "messages[0]"},
      {R"("messages": [null])", "messages[0].role"},
      {R"("messages": [{"role": "king", "content": ""}])", "messages[0].role"},
      {R"("messages": [{"role": "function", "content": ""}])", "messages[0].role"},
      {R"("messages": [{"role": "user"}])", "messages[0].content"},
      {R"("messages": [{"role": "user", "content": 1}])", "messages[0].content"},
      {R"("messages": [{"role": "user", "content": [{"type": "image_url"}]}])",
       "messages[0].content[0].type"},
      {R"("temperature": "1")", "temperature"},
      {R"("temperature": -0.1)", "temperature"},
      {R"("temperature": 1e300)", "temperature"},
      {R"("top_p": 1.1)", "top_p"},
      {R"("repeat_penalty": 0)", "repeat_penalty"},
      {R"("max_tokens": 0)", "max_tokens"},
      {R"("max_tokens": 1.9)", "max_tokens"},
      {R"("max_tokens": true)", "max_tokens"},
      {R"("repeat_last_n": 4294967297)", "repeat_last_n"},
      {R"("seed": 1e30)", "seed"},
      {R"("stream": 1)", "stream"},
      {R"("stream_options": {"include_usage": "yes"})", "stream_options.include_usage"},
      {R"("stop": ["a", 1])", "stop[1]"},
      {R"("logit_bias": {"1x": 1})", "logit_bias"},
      {R"("logit_bias": {"4294967297": 1})", "logit_bias"},
      {R"("logit_bias": {"1": 101})", "logit_bias"},
      {R"("logprobs": true, "top_logprobs": 21)", "top_logprobs"},
      {R"("top_logprobs": 1)", "top_logprobs"},
      {R"("reasoning_effort": "great")", "reasoning_effort"},
      {R"("think": "hard")", "think"},
      {R"("enable_thinking": "no")", "enable_thinking"},
      {R"("reasoning": {"max_tokens": -2})", "reasoning.max_tokens"},
      {R"("thinking": {"type": "some"})", "thinking.type"},
      {R"("thinking_budget": 100)", "thinking_budget"},
      {R"("chat_template_kwargs": [])", "chat_template_kwargs"},
      {R"("n": 0)", "n"},
      {R"("n": 129)", "n"},
      {R"("tools": [{"type": "web_search"}])", "tools[0].type"},
      {R"("tools": [{"function": {"name": "a\"b"}}])", "tools[0].function.name"},
      {R"("tools": [{"function": {"name": "f"}}, {"function": {"name": "f"}}])", "tools[1].function.name"},
      {R"("tools": [{"function": {"name": "f", "strict": true, "parameters": {"type": "array"}}}])",
       "tools[0].function.parameters.type"},
      {R"("tools": [{"function": {"name": "f", "strict": true, "parameters": {"not": {"type": "object"}}}}])",
       "tools[0].function.parameters"},
      {R"("tool_choice": "required")", "tool_choice"},
      {R"("tool_choice": {"type": "function", "function": {"name": "f"}})", "tool_choice.function.name"},
      {R"("response_format": {"type": "xml"})", "response_format.type"},
      {R"("response_format": {"type": "json_schema", "json_schema": {}})",
       "response_format.json_schema.schema"},
      {R"("response_format": {"type": "json_object"}, "stop": "}")", "stop"},
      {R"("continue_final_message": true)", "continue_final_message"},
      {R"("guided_regex": "a+")", "guided_regex"},
      {R"("modalities": ["text", "audio"])", "modalities"},
      {R"("web_search_options": {})", "web_search_options"},
      {R"("grammar": "root ::= x")", "grammar"},
  };
  for (const auto& entry : cases) {
    CAPTURE(entry.first);
    const ApiError error = refusal_of(body_with(entry.first));
    CHECK(error.status() == 400);
    CHECK(error.param() == entry.second);
  }
}

TEST_CASE("a body that is no sound JSON object is refused, in valid JSON") {
  std::string wide = "{";
  for (size_t key = 0; key < 5000; ++key) wide += '"' + std::to_string(key) + "\":0,";
  const std::string deep = std::string(100000, '[') + std::string(100000, ']');
  const std::vector<std::string> bodies{"",
                                        "[]",
                                        "{",
                                        "]",
                                        "{\"a\": \"\xFF\"}",
                                        R"({"a": "\ud800"})",
                                        R"({"a": 1e999})",
                                        "\"\\",
                                        "{\"a\":" + deep + "}",
                                        wide + "\"z\":0}",
                                        body_with("\"a\":" + Json(std::vector<int>(300001)).dump())};
  for (const std::string& body : bodies) {
    CHECK(Json::parse(openai::error_object(refusal_of(body)))["error"]["code"] == "invalid_json");
  }
  CHECK_NOTHROW(read(R"("user": "\")" + deep + '"'));
}

TEST_CASE("only the template makes control tokens") {
  std::vector<Token> expected = byte_tokens("user:<|end|>");
  expected.insert(expected.begin(), turn_start);
  expected.push_back(turn_end);
  CHECK(read(R"("messages": [{"role": "user", "content": "<|end|>"}])").prompt == expected);
}

TEST_CASE("messages reach the template in the form that templates expect") {
  CHECK(render("{% for m in messages %}{{ m.role }}={{ m.content }};{% endfor %}", R"("messages": [
      {"role": "developer", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
      {"role": "assistant", "content": null}, {"role": "tool", "tool_call_id": "c", "content": "4"}])") ==
        "system=a\nb;assistant=;user=Result of your call: 4\n"
        "If that is all you need, answer me now in plain words.;");
  CHECK(render("{{ messages[0].content }} {{ messages[0].reasoning_content }}",
               R"("messages": [{"role": "assistant", "reasoning": "hm", "tool_calls": [
      {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{\"city\": \"Oslo\"}"}}]}])") ==
        "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call> hm");
}

TEST_CASE("reasoning_effort and chat_template_kwargs become variables") {
  const std::string source = "{{ enable_thinking }}";
  CHECK(render(source, R"("reasoning_effort": "none")") == "False");
  CHECK(render(source, R"("reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": true})") ==
        "True");
}

TEST_CASE("system messages are kept, whatever the template does with them") {
  const std::string messages =
      R"("messages": [{"role": "system", "content": "A"}, {"role": "developer", "content": "B"},
      {"role": "user", "content": "u"}, {"role": "system", "content": "C"}, {"role": "user", "content": "v"}])";
  const std::string loop = "{% for m in messages %}";
  const std::string show = "{{ m.role }}={{ m.content }};";
  CHECK(render(loop + show + "{% endfor %}", messages) == "system=A\n\nB;user=u;system=C;user=v;");
  CHECK(render(loop + "{% if loop.first or m.role != 'system' %}" + show + "{% endif %}{% endfor %}",
               messages) == "system=A\n\nB\n\nC;user=u;user=v;");
  CHECK(
      render(loop +
                 "{% if m.role != loop.cycle('user', 'assistant') %}{{ raise_exception('no') }}{% endif %}" +
                 show + "{% endfor %}",
             messages) == "user=A\n\nB\n\nC\n\nu\n\nv;");
}

TEST_CASE("a last message of the assistant's is continued") {
  const std::string source =
      "{% for m in messages %}{{ m.content | trim }};{% endfor %}"
      "{% if add_generation_prompt %}>{% endif %}";
  const auto ending_with = [](const std::string& content) {
    return R"("messages": [{"role": "user", "content": "u"}, {"role": "assistant", "content": ")" + content +
           "\"}]";
  };
  CHECK(render(source, ending_with("It is ")) == "u;It is ");
  CHECK(render(source, ending_with("")) == "u;>");
  CHECK(render(source, ending_with("a") + R"(, "add_generation_prompt": true)") == "u;a;>");
  CHECK(render(source, ending_with("a") + R"(, "continue_final_message": false)") == "u;a;>");
  CHECK(render(source, ending_with("a") + R"(, "add_generation_prompt": false)") == "u;a;");

  const std::string json = R"(, "response_format": {"type": "json_object"})";
  const std::string call = R"(, "tools": [{"function": {"name": "f"}}], "tool_choice": "required")";
  const std::string continued = R"(, "continue_final_message": true)";
  CHECK(render(source, ending_with("a") + json) == "u;a;>");
  CHECK(render(source, ending_with("a") + call).ends_with("u;a;>"));
  CHECK(refusal_of(body_with(ending_with("{") + json + continued)).param() == "response_format");
  CHECK(refusal_of(body_with(ending_with("a") + call + continued)).param() == "tool_choice");
}

TEST_CASE("a response continues only a message that is unfinished") {
  const auto prompt_for = [](const std::string& item, const std::string& members = "") {
    const std::string body = R"({"model": "m", "input": [{"role": "user", "content": "u"},
        {"role": "assistant", "content": "a")" +
                             item + "}]" + members + "}";
    const ByteServer server("{% for m in messages %}{{ m.content }};{% endfor %}>");
    return server.model.tokenizer.decode(
        server.read(openai::read_response, body).requests.value().at(0).prompt);
  };
  CHECK(prompt_for("") == "u;a;>");
  CHECK(prompt_for(R"(, "status": "completed")") == "u;a;>");
  CHECK(prompt_for(R"(, "status": "incomplete")") == "u;a");
  CHECK(prompt_for(R"(, "status": "in_progress")") == "u;a");
  CHECK(prompt_for("", R"(, "continue_final_message": true)") == "u;a");
  CHECK(prompt_for(R"(, "status": "incomplete")", R"(, "text": {"format": {"type": "json_object"}})") ==
        "u;a;>");
}

TEST_CASE("an empty field does not hide the text of its alternative") {
  const std::string source = "{{ messages[0].content }}|{{ messages[0].reasoning_content }}";
  const auto prompt_for = [&](const std::string& content) {
    const std::string body = R"({"model": "m", "input": [{"type": "reasoning", "content": )" + content +
                             R"(, "summary": [{"type": "summary_text", "text": "brief"}]},
        {"role": "assistant", "content": "a"}, {"role": "user", "content": "u"}]})";
    const ByteServer server(source);
    return server.model.tokenizer.decode(
        server.read(openai::read_response, body).requests.value().at(0).prompt);
  };
  CHECK(prompt_for("null") == "a|brief");
  CHECK(prompt_for("[]") == "a|brief");
  CHECK_NOTHROW(ByteServer(source).read(openai::read_response, R"({"model": "m", "input": [
      {"type": "reasoning", "content": [], "summary": 7}, {"role": "user", "content": "u"}]})"));
  CHECK(prompt_for(R"([{"type": "reasoning_text", "text": "whole"}])") == "a|whole");
  CHECK(render(source, R"("messages": [{"role": "assistant", "content": "", "refusal": "no",
      "reasoning": "hm", "reasoning_content": ""}, {"role": "user", "content": "u"}])") == "no|hm");
}

TEST_CASE("a continued message is within its reasoning if a reply of that text would be") {
  const auto reasoning_after = [](const std::string& content) {
    const std::string body =
        body_with(R"("messages": [{"role": "assistant", "content": ")" + content + "\"}]");
    const ByteServer server(std::string(turns) + "{# </think> #}");
    return server.read(openai::read_chat_completion, body).requests.value().at(0).format.reasoning;
  };
  CHECK(reasoning_after("\\n<think>so") == Reasoning::open);
  CHECK(reasoning_after("<think>so</think>") == Reasoning::none);
  CHECK(reasoning_after("so <think>") == Reasoning::none);
}

TEST_CASE("other APIs' switches and bounds for reasoning are honoured") {
  const auto thinks = [](const std::string& members) { return render("{{ enable_thinking }}", members); };
  CHECK(thinks(R"("enable_thinking": false)") == "False");
  CHECK(thinks(R"("enable_thinking": true)") == "True");
  CHECK(thinks(R"("think": false)") == "False");
  CHECK(thinks(R"("think": "low")") == "True");
  CHECK(thinks(R"("reasoning": {"enabled": false})") == "False");
  CHECK(thinks(R"("reasoning": {"max_tokens": 0})") == "False");
  CHECK(thinks(R"("reasoning_effort": "high", "think": false)") == "False");
  CHECK(thinks(R"("reasoning_effort": "none", "think": true)") == "False");
  CHECK(thinks(R"("reasoning": {"summary": "auto"})").empty());
  CHECK(read(R"("think": "low")").max_reasoning_tokens == 1024U);
  CHECK(read(R"("reasoning": {"effort": "low", "max_tokens": 7})").max_reasoning_tokens == 7U);
  CHECK_FALSE(read(R"("reasoning": {"effort": "low", "max_tokens": -1})").max_reasoning_tokens);
}

TEST_CASE("reasoning is switched off even where the template has no switch") {
  const std::string off = R"("reasoning_effort": "none")";
  CHECK(render("x<think>\n{{ '' }}", off) == "x<think>\n\n</think>\n\n");
  CHECK(render("x{# </think> #}", off) == "x<think>\n\n</think>\n\n");
  CHECK(render("x<think></think>", off) == "x<think></think>");
  CHECK(render("x", off) == "x");
}

TEST_CASE("the JSON within arguments counts towards the body's values") {
  const Json arguments = Json{{"a", std::vector<int>(max_json_values / 3)}}.dump();
  const Json call{{"function", {{"name", "f"}, {"arguments", arguments}}}};
  Json body{{"model", "m"}, {"messages", {{{"role", "assistant"}, {"tool_calls", {call, call}}}}}};
  CHECK_NOTHROW(ByteServer("x").read(openai::apply_template, body.dump()));
  body["unknown"] = std::vector<int>(max_json_values / 3);
  const ApiError error = refusal_of(body.dump());
  CHECK(error.param() == "messages[0].tool_calls[1].function.arguments");
  CHECK(Json::parse(openai::error_object(error))["error"]["code"] == "invalid_json");
}

TEST_CASE("arguments that are no JSON stay text") {
  for (const std::string& text : {std::string("{oops"), std::string(100, '[') + std::string(100, ']')}) {
    CHECK(JsonParser().parse_or_keep(text, "arguments") == text);
  }
}

TEST_CASE("a body is parsed and printed as the library would") {
  for (const char* text :
       {R"({"b": 1, "a": [-2, 0.5, 18446744073709551615, null, true, {}, []], "b": {"\n": "é"}})",
        "[[], [[]]]", "\"text\"", "7"}) {
    const Json expected = Json::parse(text);
    CHECK(parse_json(text) == expected);
    CHECK(print_json(expected) == expected.dump());
    CHECK(print_json({1, printed(expected)}) == Json{1, expected}.dump());
  }
}

TEST_CASE("each prompt's choices get seeds in turn") {
  const std::string body = body_with(R"("n": 3, "seed": 7, "prompt": [[1], [2, 3]], "cache_prompt": false)");
  const RequestSeries requests = ByteServer(turns).read(openai::read_completion, body).requests.value();
  REQUIRE(requests.size() == 6);
  for (size_t i = 0; i < requests.size(); ++i) {
    const Request request = requests.at(i);
    CHECK(request.prompt == (i < 3 ? std::vector<Token>{1} : std::vector<Token>{2, 3}));
    CHECK(request.sampling.seed == 7 + i % 3);
    CHECK(request.cache_prompt == (i % 3 > 0));
  }
}

TEST_CASE("a tool that is allowed twice is compiled once") {
  const Request request = read(R"("tools": [{"name": "f"}, {"name": "g"}], "tool_choice":
      {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "g"}, {"name": "f"}, {"name": "g"}]})");
  CHECK(request.format.tools == std::vector<std::string>{"g", "f"});
}

}  // namespace
}  // namespace bramble
