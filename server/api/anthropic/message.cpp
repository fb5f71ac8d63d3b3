// POST /v1/messages and /v1/messages/count_tokens
#include <nlohmann/json.hpp>

#include "server/api/answer_parts.h"
#include "server/api/anthropic/chat_fields.h"
#include "server/api/anthropic/routes.h"
#include "server/api/sampling_fields.h"

namespace bramble::anthropic {
namespace {

struct BlockKind {
  const char* type;
  const char* delta_type;
  const char* text_key;  // in a delta; also in the block, unless that is a call
};

constexpr BlockKind thinking_block{"thinking", "thinking_delta", "thinking"};
constexpr BlockKind text_block{"text", "text_delta", "text"};
constexpr BlockKind tool_block{"tool_use", "input_json_delta", "partial_json"};

// Clients drop a thinking block that has none. It is never checked.
constexpr const char* thinking_signature = "bramble";

// `input_tokens` leaves out what was read from the cache.
Json usage_of(const Finish& finish) {
  return {{"input_tokens", finish.prompt_tokens - finish.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", finish.cached_tokens},
          {"output_tokens", finish.completion_tokens},
          {"output_tokens_details", {{"thinking_tokens", finish.reasoning_tokens}}}};
}

class MessagePresenter final : public Presenter {
 public:
  MessagePresenter(const ParsedRequest& parsed, const Request& request)
      : Presenter(parsed.body["stream"].boolean_or(false)),
        shows_thinking_(parsed.body["thinking"]["type"].string_or("disabled") != "disabled"),
        max_tokens_(request.max_tokens),
        message_{{"id", fresh_id("msg_")},   {"type", "message"},
                 {"role", "assistant"},      {"model", parsed.model.description.name},
                 {"content", Json::array()}, {"stop_reason", nullptr},
                 {"stop_sequence", nullptr}, {"usage", usage_of({.prompt_tokens = request.prompt.size()})}} {}

  void open() override { emit("message_start", {{"message", message_}}); }

  void add(ReplyToken step) override {
    const ReplyText& text = step.text;
    if (shows_thinking_) extend(thinking_block, text.reasoning);
    extend(text_block, text.content);
    for (const CallDelta& call : text.calls) {
      if (!call.name.empty()) {
        open_block(tool_block, {{"id", fresh_id("toolu_")}, {"name", call.name}, {"input", Json::object()}});
      }
      extend(tool_block, call.arguments);
    }
  }

  void finish(const Finish& finish) override {
    close_block();
    const Json ending{{"stop_reason", stop_reason(finish)},
                      {"stop_sequence", finish.stop_string.empty() ? Json() : Json(finish.stop_string)}};
    message_.update(ending);
    message_["usage"] = usage_of(finish);
    emit("message_delta", {{"delta", ending}, {"usage", message_["usage"]}});
  }

  std::string close() override {
    emit("message_stop", Json::object());
    return streams() ? "" : print_json(message_);
  }

  const char* stream_content_type() const override { return "text/event-stream"; }
  void keep_alive() override { emit("ping", Json::object()); }
  void fail(const ApiError& error) override { send(error_object(error), "error"); }

 private:
  const char* stop_reason(const Finish& finish) const {
    if (finish.reason == FinishReason::tool_calls) return "tool_use";
    if (finish.reason == FinishReason::stop) return finish.stop_string.empty() ? "end_turn" : "stop_sequence";
    return finish.completion_tokens == max_tokens_ ? "max_tokens" : "model_context_window_exceeded";
  }

  void emit(const char* type, const Json& members) {
    if (!streams()) return;
    Json event{{"type", type}};
    event.update(members);
    send(print_json(event), type);
  }

  void emit_delta(const char* type, const char* key, const std::string& text) {
    emit("content_block_delta",
         {{"index", message_["content"].size()}, {"delta", {{"type", type}, {key, text}}}});
  }

  void open_block(const BlockKind& kind, const Json& members) {
    close_block();
    kind_ = &kind;
    block_ = {{"type", kind.type}};
    block_.update(members);
    if (kind_ == &thinking_block) block_["signature"] = "";
    emit("content_block_start", {{"index", message_["content"].size()}, {"content_block", block_}});
  }

  void extend(const BlockKind& kind, const std::string& delta) {
    if (delta.empty()) return;
    if (kind_ != &kind) open_block(kind, {{kind.text_key, ""}});
    text_ += delta;
    emit_delta(kind.delta_type, kind.text_key, delta);
  }

  void close_block() {
    if (kind_ == nullptr) return;
    if (kind_ == &tool_block) {
      block_["input"] = whole_arguments(text_).value_or(Json::object());
    } else {
      block_[kind_->text_key] = text_;
    }
    if (kind_ == &thinking_block) {
      block_["signature"] = thinking_signature;
      emit_delta("signature_delta", "signature", thinking_signature);
    }
    emit("content_block_stop", {{"index", message_["content"].size()}});
    message_["content"].push_back(std::move(block_));
    text_.clear();
  }

  bool shows_thinking_;
  std::optional<size_t> max_tokens_;
  Json message_;
  const BlockKind* kind_ = nullptr;  // of the open block
  Json block_;
  std::string text_;
};

}  // namespace

Generation read_message_request(const ParsedRequest& parsed) {
  Chat chat = read_chat(parsed);
  Request request = read_sampling_fields(parsed.body, parsed, 0);
  request.stop = read_stops(parsed.body["stop_sequences"]);
  request = prepare_chat(std::move(chat), std::move(request), parsed).request;
  auto presenter = std::make_unique<MessagePresenter>(parsed, request);
  return {RequestSeries{std::move(request)}, std::move(presenter)};
}

std::string count_tokens(const ParsedRequest& parsed) {
  const MarkedText prompt = chat_prompt(read_chat(parsed), parsed);
  return print_json({{"input_tokens", prompt_tokens(prompt, parsed.model.tokenizer).size()}});
}

}  // namespace bramble::anthropic
