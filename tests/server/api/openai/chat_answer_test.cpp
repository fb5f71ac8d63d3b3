#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "server/api/openai/routes.h"
#include "tests/server/api/byte_server.h"

namespace bramble {
namespace {

struct Answer {
  // The whole answer, or the data of a stream's events.
  Json present(const std::string& members) const {
    const std::string body =
        R"({"model": "m", "messages": [{"role": "user", "content": "hi"}], )" + members + "}";
    const std::unique_ptr<Presenter> presenter =
        ByteServer("x").read(openai::read_chat_completion, body).presenter;
    presenter->open();
    for (const ReplyToken& step : steps) presenter->add(step);
    presenter->finish(finish);
    const std::string whole = presenter->close();
    if (!presenter->streams()) return Json::parse(whole);
    const std::string output = presenter->take_output();
    Json chunks = Json::array();
    for (std::string_view rest = output; rest != "data: [DONE]\n\n";) {
      const size_t end = rest.find("\n\n");
      REQUIRE((rest.starts_with("data: ") && end != std::string_view::npos));
      chunks.push_back(Json::parse(rest.substr(0, end).substr(rest.find('{'))));
      rest.remove_prefix(end + 2);
    }
    return chunks;
  }

  std::vector<ReplyToken> steps{
      {.token = 0xC3, .logprobs = Logprobs{-0.7F, {{turn_end, -0.25F}}}},
      {.token = 0xA9, .text = {.content = "é"}, .logprobs = Logprobs{-1.17549435e-38F}},
      {.token = turn_end, .is_end = true, .logprobs = Logprobs{-1}},
  };
  Finish finish{.prompt_tokens = 10,
                .cached_tokens = 6,
                .completion_tokens = 3,
                .reasoning_tokens = 1,
                .prefill = {.tokens = 4, .seconds = 0.5},
                .decode = {.tokens = 2, .seconds = 0.125}};
  Json usage = Json::parse(R"({"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13,
      "prompt_tokens_details": {"cached_tokens": 6}, "completion_tokens_details": {"reasoning_tokens": 1}})");
};

TEST_CASE_FIXTURE(Answer, "a whole response") {
  Json whole = present(R"("logprobs": true)");
  Json& choice = whole["choices"][0];
  CHECK(whole["object"] == "chat.completion");
  CHECK(whole["model"] == "smol");
  CHECK(choice["message"] == Json::parse(R"({"role": "assistant", "content": "é"})"));
  CHECK(choice["finish_reason"] == "stop");
  CHECK(whole["usage"] == usage);
  CHECK(whole["timings"] == Json::parse(R"({"cache_n": 6,
      "prompt_n": 4, "prompt_ms": 500, "prompt_per_token_ms": 125, "prompt_per_second": 8,
      "predicted_n": 3, "predicted_ms": 125, "predicted_per_token_ms": 62.5, "predicted_per_second": 16,
      "draft_n": 0, "draft_n_accepted": 0})"));

  Json& logprobs = choice["logprobs"]["content"];
  REQUIRE(logprobs.size() == 2);
  CHECK(logprobs[0] == Json::parse(R"({"token": "\ufffd", "logprob": -0.699999988079071, "bytes": [195],
      "top_logprobs": [{"token": "<|end|>", "logprob": -0.25, "bytes": [60, 124, 101, 110, 100, 124, 62]}]})"));
  CHECK(logprobs[1]["logprob"].get<double>() == double{-1.17549435e-38F});
}

TEST_CASE_FIXTURE(Answer, "usage comes in a last chunk of its own, and only on request") {
  steps.clear();
  Json chunks = present(R"("stream": true, "stream_options": {"include_usage": true})");
  REQUIRE(chunks.size() == 3);
  CHECK(chunks[1]["choices"] ==
        Json::parse(R"([{"delta": {}, "logprobs": null, "index": 0, "finish_reason": "stop"}])"));
  CHECK(chunks[2]["choices"] == Json::array());
  CHECK(chunks[2]["usage"] == usage);

  chunks = present(R"("stream": true)");
  REQUIRE(chunks.size() == 2);
  CHECK_FALSE(chunks[1].contains("usage"));
  CHECK(chunks[1].contains("timings"));
}

TEST_CASE_FIXTURE(Answer, "a step without text gets a chunk only for its logprobs") {
  CHECK(present(R"("stream": true, "logprobs": true)").size() == 4);
  for (ReplyToken& step : steps) step.logprobs.reset();
  CHECK(present(R"("stream": true)").size() == 3);
}

}  // namespace
}  // namespace bramble
