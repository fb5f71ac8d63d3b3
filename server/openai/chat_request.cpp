#include "server/openai/chat_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "server/openai/api_error.h"
#include "server/openai/conversation.h"
#include "server/openai/sampling_fields.h"

namespace bramble {
namespace {

// A field that would change the answer. Ignoring it would pass off a wrong answer as a right one.
struct Refusal {
  std::string_view field;
  std::string_view harmless;  // a JSON array of the values that change nothing
};

constexpr auto refusals = std::to_array<Refusal>({
    // OpenAI's
    {"tools", "[[]]"},
    {"tool_choice", R"(["none", "auto"])"},
    {"response_format", R"([{"type": "text"}])"},
    {"n", "[1]"},
    {"modalities", R"([["text"], []])"},
    {"audio", "[]"},
    {"web_search_options", "[]"},
    {"functions", "[[]]"},
    {"function_call", R"(["none"])"},
    // llama-server's
    {"grammar", R"([""])"},
    {"json_schema", "[]"},
    {"typical_p", "[1]"},
    {"mirostat", "[0]"},
    {"dynatemp_range", "[0]"},
    {"dry_multiplier", "[0]"},
    {"xtc_probability", "[0]"},
    // vLLM's
    {"continue_final_message", "[false]"},
    {"min_tokens", "[0]"},
    {"stop_token_ids", "[[]]"},
    {"structured_outputs", "[]"},
});

void refuse_unsupported(const Field& body) {
  for (const Refusal& refusal : refusals) {
    const Field field = body[refusal.field];
    if (!field) continue;
    const Json harmless = parse_json(refusal.harmless);
    if (std::find(harmless.begin(), harmless.end(), field.json()) != harmless.end()) continue;
    throw unsupported(field.name(),
                      harmless.empty() || harmless.front().empty()
                          ? fmt::format("the field {}", field.name())
                          : fmt::format("{} other than {}", field.name(), print_json(harmless.front())));
  }
}

void read_logprobs(const Field& body, Request& request) {
  request.logprobs = body["logprobs"].boolean_or(false);
  if (const Field top = body["top_logprobs"]) {
    request.top_logprobs = top.integer(0, max_top_logprobs);
    if (request.top_logprobs > 0 && !request.logprobs) top.must_be("0 unless logprobs is true");
  }
}

}  // namespace

ChatRequest read_chat_request(std::string_view text, const ChatTemplate& chat_template,
                              const Tokenizer& tokenizer) {
  const Json json = parse_json(text);
  const Field body(json);
  if (!body["model"] || !body["model"].json().is_string()) {
    body["model"].must_be("given, as a string; any name will do");
  }
  refuse_unsupported(body);

  ChatRequest chat{.request = read_sampling_fields(body),
                   .stream = body["stream"].boolean_or(false),
                   .include_usage = body["stream_options"]["include_usage"].boolean_or(false)};
  read_logprobs(body, chat.request);
  chat.request.starts_text = true;
  chat.request.prompt = tokenizer.encode(render_conversation(body, chat_template));
  tokenizer.add_bos(chat.request.prompt);
  return chat;
}

}  // namespace bramble
