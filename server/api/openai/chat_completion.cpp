// POST /v1/chat/completions
#include <nlohmann/json.hpp>

#include "server/api/openai/chat_fields.h"
#include "server/api/openai/choice_presenter.h"
#include "server/api/openai/messages.h"
#include "server/api/openai/refusals.h"

namespace bramble {
namespace {

class ChatPresenter final : public ChoicePresenter {
 public:
  ChatPresenter(const Field& body, const ServedModel& model)
      : ChoicePresenter(body, model, {"chatcmpl-", "chat.completion", "chat.completion.chunk"}) {}

 private:
  Json opening_members() override {
    return {{"delta", {{"role", "assistant"}, {"content", ""}}}, {"logprobs", nullptr}};
  }

  Json members_of(std::span<const ReplyToken> steps) override {
    ReplyText text;
    Json entries = Json::array();
    for (const ReplyToken& step : steps) {
      text.append(step.text);
      if (step.logprobs) entries.push_back(logprob_json(step, tokenizer()));
    }
    Json logprobs;
    if (has_logprobs() && !(streams() && steps.empty())) logprobs = {{"content", std::move(entries)}};
    return {{streams() ? "delta" : "message", message_of(text)}, {"logprobs", std::move(logprobs)}};
  }

  Json message_of(const ReplyText& text) const {
    Json message = Json::object();
    if (!streams()) message = {{"role", "assistant"}, {"content", text.calls.empty() ? Json("") : Json()}};
    if (!text.content.empty()) message["content"] = text.content;
    if (!text.reasoning.empty()) message["reasoning_content"] = text.reasoning;
    for (const CallDelta& call : text.calls) message["tool_calls"].push_back(call_of(call));
    return message;
  }

  // Clients join the strings of a call's deltas, so only the first has an id and a name.
  Json call_of(const CallDelta& call) const {
    Json result = Json::object();
    if (streams()) result["index"] = call.index;
    if (!call.name.empty()) {
      result.update({{"id", fresh_id("call_")}, {"type", "function"}, {"function", {{"name", call.name}}}});
    }
    result["function"]["arguments"] = call.arguments;
    return result;
  }
};

void read_chat_logprobs(const Field& body, Request& request) {
  request.logprobs = body["logprobs"].boolean_or(false);
  if (const Field top = body["top_logprobs"]) {
    request.top_logprobs = top.integer(0, max_top_logprobs);
    if (request.top_logprobs > 0 && !request.logprobs) top.must_be("0 unless logprobs is true");
  }
}

}  // namespace

Generation read_chat_completion(std::string_view text, const ServedModel& model, const ChatFormat& format) {
  JsonParser parser;
  const Json json = parser.parse_body(text);
  const Field body(json);
  refuse_unsupported(body, {{"echo", "[false]"}});
  auto presenter = std::make_unique<ChatPresenter>(body, model);
  Request request = read_chat_request(body, read_messages(body["messages"], parser), model, format);
  read_chat_logprobs(body, request);
  RequestSeries requests = presenter->plan_choices(std::move(request));
  return {std::move(requests), std::move(presenter)};
}

}  // namespace bramble
