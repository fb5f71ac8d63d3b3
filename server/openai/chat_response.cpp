#include "server/openai/chat_response.h"

#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "engine/text/utf8.h"

namespace bramble {
namespace {

std::string fresh_id() {
  std::random_device device;
  return fmt::format("chatcmpl-{:08x}{:08x}{:08x}", device(), device(), device());
}

// A float widens exactly, and a double prints with enough digits, so a logprob reads back to the same bits.
Json token_json(std::string_view piece, float logprob) {
  return {{"token", repair_utf8(piece)},
          {"logprob", logprob},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
}

Json usage_json(const Finish& finish) {
  return {{"prompt_tokens", finish.prompt_tokens},
          {"completion_tokens", finish.completion_tokens},
          {"total_tokens", finish.prompt_tokens + finish.completion_tokens},
          {"prompt_tokens_details", {{"cached_tokens", finish.cached_tokens}}}};
}

void add_timings(Json& timings, const std::string& prefix, size_t count, const Phase& phase) {
  const auto tokens = static_cast<double>(phase.tokens);
  const bool has_rate = phase.tokens > 0 && phase.seconds > 0;
  timings[prefix + "_n"] = count;
  timings[prefix + "_ms"] = phase.seconds * 1000;
  timings[prefix + "_per_token_ms"] = has_rate ? phase.seconds * 1000 / tokens : 0.0;
  timings[prefix + "_per_second"] = has_rate ? tokens / phase.seconds : 0.0;
}

Json timings_json(const Finish& finish) {
  Json timings{{"cache_n", finish.cached_tokens}};
  add_timings(timings, "prompt", finish.prefill.tokens, finish.prefill);
  add_timings(timings, "predicted", finish.completion_tokens, finish.decode);
  return timings;
}

}  // namespace

const char* to_string(FinishReason reason) {
  return reason == FinishReason::length ? "length" : "stop";
}

ChatResponse::ChatResponse(const ChatRequest& chat, std::string model, Tokenizer tokenizer)
    : id_(fresh_id()),
      created_(std::time(nullptr)),
      model_(std::move(model)),
      tokenizer_(std::move(tokenizer)),
      with_logprobs_(chat.request.logprobs),
      include_usage_(chat.include_usage) {}

std::string ChatResponse::whole(std::span<const ReplyToken> steps, const Finish& finish) const {
  std::string content;
  for (const ReplyToken& step : steps) content += step.text;
  Json response = envelope("chat.completion");
  response["choices"].push_back({{"index", 0},
                                 {"message", {{"role", "assistant"}, {"content", std::move(content)}}},
                                 {"logprobs", logprobs_json(steps)},
                                 {"finish_reason", to_string(finish.reason)}});
  response["usage"] = usage_json(finish);
  response["timings"] = timings_json(finish);
  return print_json(response);
}

std::string ChatResponse::first_chunk() const {
  return print_json(delta_chunk({{"role", "assistant"}, {"content", ""}}, nullptr, nullptr));
}

std::string ChatResponse::chunk(const ReplyToken& step) const {
  if (step.text.empty() && (step.is_end || !with_logprobs_)) return "";
  return print_json(delta_chunk({{"content", step.text}}, logprobs_json({&step, 1}), nullptr));
}

std::vector<std::string> ChatResponse::last_chunks(const Finish& finish) const {
  std::vector<std::string> chunks;
  Json last = delta_chunk(Json::object(), nullptr, to_string(finish.reason));
  if (include_usage_) {
    chunks.push_back(print_json(last));
    last["choices"] = Json::array();
    last["usage"] = usage_json(finish);
  }
  last["timings"] = timings_json(finish);
  chunks.push_back(print_json(last));
  return chunks;
}

Json ChatResponse::envelope(const char* object) const {
  return {{"id", id_}, {"object", object}, {"created", created_}, {"model", model_}};
}

Json ChatResponse::delta_chunk(Json delta, Json logprobs, Json finish_reason) const {
  Json result = envelope("chat.completion.chunk");
  result["choices"].push_back({{"index", 0},
                               {"delta", std::move(delta)},
                               {"logprobs", std::move(logprobs)},
                               {"finish_reason", std::move(finish_reason)}});
  if (include_usage_) result["usage"] = nullptr;
  return result;
}

// As at OpenAI, the end token counts in the usage but is not listed here.
Json ChatResponse::logprobs_json(std::span<const ReplyToken> steps) const {
  if (!with_logprobs_) return nullptr;
  Json content = Json::array();
  for (const ReplyToken& step : steps) {
    if (step.is_end || !step.logprobs) continue;
    Json top = Json::array();
    for (const auto& [token, logprob] : step.logprobs->top) {
      top.push_back(token_json(tokenizer_.piece(token), logprob));
    }
    content.push_back(token_json(tokenizer_.piece(step.token), step.logprobs->chosen));
    content.back()["top_logprobs"] = std::move(top);
  }
  return {{"content", std::move(content)}};
}

}  // namespace bramble
