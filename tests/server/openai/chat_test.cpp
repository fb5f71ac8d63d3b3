#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "server/openai/api_error.h"
#include "server/openai/chat_request.h"
#include "server/openai/chat_response.h"
#include "server/openai/text_tools.h"
#include "tests/generate/byte_vocabulary.h"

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

ChatRequest read_body(const std::string& body) {
  const Vocabulary vocabulary = byte_vocabulary();
  return read_chat_request(body, ChatTemplate(turns, vocabulary), Tokenizer(vocabulary));
}

Request read(const std::string& members) {
  return read_body(body_with(members)).request;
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
  return Json::parse(answer_apply_template(body_with(members), ChatTemplate(source, "", "")))["prompt"];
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
      {R"("model": null)", "model"},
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
      {R"("chat_template_kwargs": [])", "chat_template_kwargs"},
      {R"("n": 2)", "n"},
      {R"("tools": [{"type": "function", "function": {"name": "f"}}])", "tools"},
      {R"("tool_choice": "required")", "tool_choice"},
      {R"("response_format": {"type": "json_object"})", "response_format"},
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
    CHECK(Json::parse(refusal_of(body).to_json())["error"]["code"] == "invalid_json");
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
        "system=a\nb;assistant=;tool=4;");
  CHECK(render("{{ messages[0].tool_calls[0].function.arguments.city }} {{ messages[0].reasoning_content }}",
               R"("messages": [{"role": "assistant", "reasoning": "hm", "tool_calls": [
      {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{\"city\": \"Oslo\"}"}}]}])") ==
        "Oslo hm");
  CHECK(render("{{ tools[0].function | tojson }}", R"("tools": [{"function": {"name": "f", "a": 1}}])") ==
        R"({"name": "f", "a": 1})");
}

TEST_CASE("reasoning_effort and chat_template_kwargs become variables") {
  const std::string source = "{{ enable_thinking }}";
  CHECK(render(source, R"("reasoning_effort": "none")") == "False");
  CHECK(render(source, R"("reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": true})") ==
        "True");
}

struct Answer {
  Answer() {
    chat.request.logprobs = true;
    chat.include_usage = true;
  }

  ChatResponse response() const { return {chat, "smol", Tokenizer(byte_vocabulary())}; }

  ChatRequest chat;
  std::vector<ReplyToken> steps{
      {.token = 0xC3, .logprobs = Logprobs{-0.7F, {{turn_end, -0.25F}}}},
      {.token = 0xA9, .text = "é", .logprobs = Logprobs{-1.17549435e-38F}},
      {.token = turn_end, .is_end = true, .logprobs = Logprobs{-1}},
  };
  Finish finish{.prompt_tokens = 10,
                .cached_tokens = 6,
                .completion_tokens = 3,
                .prefill = {.tokens = 4, .seconds = 0.5},
                .decode = {.tokens = 2, .seconds = 0.125}};
  Json usage = Json::parse(R"({"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13,
                               "prompt_tokens_details": {"cached_tokens": 6}})");
};

TEST_CASE_FIXTURE(Answer, "a whole response") {
  Json whole = Json::parse(response().whole(steps, finish));
  Json& choice = whole["choices"][0];
  CHECK(whole["object"] == "chat.completion");
  CHECK(whole["model"] == "smol");
  CHECK(choice["message"] == Json::parse(R"({"role": "assistant", "content": "é"})"));
  CHECK(choice["finish_reason"] == "stop");
  CHECK(whole["usage"] == usage);
  CHECK(whole["timings"] == Json::parse(R"({"cache_n": 6,
      "prompt_n": 4, "prompt_ms": 500, "prompt_per_token_ms": 125, "prompt_per_second": 8,
      "predicted_n": 3, "predicted_ms": 125, "predicted_per_token_ms": 62.5, "predicted_per_second": 16})"));

  Json& logprobs = choice["logprobs"]["content"];
  REQUIRE(logprobs.size() == 2);
  CHECK(logprobs[0] == Json::parse(R"({"token": "\ufffd", "logprob": -0.699999988079071, "bytes": [195],
      "top_logprobs": [{"token": "<|end|>", "logprob": -0.25, "bytes": [60, 124, 101, 110, 100, 124, 62]}]})"));
  CHECK(logprobs[1]["logprob"].get<double>() == double{-1.17549435e-38F});
}

TEST_CASE_FIXTURE(Answer, "usage comes in a last chunk of its own, and only on request") {
  std::vector<std::string> chunks = response().last_chunks(finish);
  REQUIRE(chunks.size() == 2);
  CHECK(Json::parse(chunks[0])["choices"] ==
        Json::parse(R"([{"index": 0, "delta": {}, "logprobs": null, "finish_reason": "stop"}])"));
  CHECK(Json::parse(chunks[1])["choices"] == Json::array());
  CHECK(Json::parse(chunks[1])["usage"] == usage);

  chat.include_usage = false;
  chunks = response().last_chunks(finish);
  REQUIRE(chunks.size() == 1);
  CHECK_FALSE(Json::parse(chunks[0]).contains("usage"));
  CHECK(Json::parse(chunks[0]).contains("timings"));
}

TEST_CASE_FIXTURE(Answer, "a step without text gets a chunk only for its logprobs") {
  CHECK(Json::parse(response().chunk(steps[0]))["choices"][0]["logprobs"]["content"].size() == 1);
  CHECK(response().chunk(steps[2]).empty());
  chat.request.logprobs = false;
  CHECK(response().chunk(steps[0]).empty());
}

}  // namespace
}  // namespace bramble
