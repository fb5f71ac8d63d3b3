// POST /v1/chat/completions
#include <nlohmann/json.hpp>

#include "server/api/openai/chat_fields.h"
#include "server/api/openai/choice_presenter.h"
#include "server/api/openai/messages.h"
#include "server/api/openai/refusals.h"
#include "server/api/sampling_fields.h"

namespace bramble::openai {
namespace {

class ChatPresenter final : public ChoicePresenter {
 public:
  ChatPresenter(const ParsedRequest& parsed, CallForms forms)
      : ChoicePresenter(parsed, {"chatcmpl-", "chat.completion", "chat.completion.chunk"}),
        forms_(std::move(forms)) {}

  // A custom call's input is known only from its whole arguments, so it is held back until it ends.
  void add(ReplyToken step) override {
    for (CallDelta& call : std::exchange(step.text.calls, {})) {
      if (!call.name.empty()) release_custom_call(step.text.calls);
      if (custom_call_) {
        custom_call_->arguments += call.arguments;
      } else if (is_custom(call)) {
        custom_call_ = std::move(call);
      } else {
        step.text.calls.push_back(std::move(call));
      }
    }
    ChoicePresenter::add(std::move(step));
  }

  void finish(const Finish& finish) override {
    ReplyToken rest;
    release_custom_call(rest.text.calls);
    ChoicePresenter::add(std::move(rest));
    ChoicePresenter::finish(finish);
  }

 private:
  bool is_custom(const CallDelta& call) const { return !call.name.empty() && forms_.at(call.name).is_custom; }

  void release_custom_call(std::vector<CallDelta>& calls) {
    if (custom_call_) calls.push_back(std::move(*custom_call_));
    custom_call_.reset();
  }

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
    if (is_custom(call)) {
      const Json custom{{"name", call.name}, {"input", custom_input(call.arguments)}};
      result.update({{"id", fresh_id("call_")}, {"type", "custom"}, {"custom", custom}});
      return result;
    }
    if (!call.name.empty()) {
      result.update({{"id", fresh_id("call_")}, {"type", "function"}, {"function", {{"name", call.name}}}});
    }
    result["function"]["arguments"] = call.arguments;
    return result;
  }

  CallForms forms_;
  std::optional<CallDelta> custom_call_;
};

}  // namespace

Generation read_chat_completion(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  refuse_unsupported(body, {{"echo", "[false]"}});
  Chat chat = read_messages(parsed);
  Request request = read_sampling_fields(body, parsed);
  read_logprobs_fields(body, request);
  CallForms forms;
  read_chat_fields(body, chat, forms);
  auto presenter = std::make_unique<ChatPresenter>(parsed, std::move(forms));
  PreparedChat prepared = prepare_chat(std::move(chat), std::move(request), parsed);
  if (prepared.dropped_messages) presenter->tell_dropped_messages(*prepared.dropped_messages);
  RequestSeries requests = presenter->plan_choices(std::move(prepared.request));
  return {std::move(requests), std::move(presenter)};
}

}  // namespace bramble::openai
