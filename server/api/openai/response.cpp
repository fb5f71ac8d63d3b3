// POST /v1/responses
#include <ctime>
#include <nlohmann/json.hpp>

#include "server/api/answer_parts.h"
#include "server/api/openai/chat_fields.h"
#include "server/api/openai/messages.h"
#include "server/api/openai/openai_presenter.h"
#include "server/api/openai/refusals.h"
#include "server/api/sampling_fields.h"

namespace bramble::openai {
namespace {

// A kind of output item.
struct ItemKind {
  const char* type;
  const char* id_prefix;
  const char* text_event;  // less ".delta" or ".done"; also the type of its content part, if it has one
};

constexpr ItemKind reasoning_item{"reasoning", "rs_", "reasoning_text"};
constexpr ItemKind message_item{"message", "msg_", "output_text"};
constexpr ItemKind call_item{"function_call", "fc_", "function_call_arguments"};
constexpr ItemKind custom_call_item{"custom_tool_call", "ctc_", "custom_tool_call_input"};

// A response tells what it was asked with.
Json describe_request(const Field& body, const Request& request) {
  Json fields{{"instructions", nullptr},
              {"max_output_tokens", nullptr},
              {"metadata", Json::object()},
              {"parallel_tool_calls", true},
              {"reasoning", nullptr},
              {"temperature", request.sampling.temperature},
              {"text", {{"format", {{"type", "text"}}}}},
              {"tool_choice", "auto"},
              {"tools", Json::array()},
              {"top_p", request.sampling.top_p}};
  for (auto& [key, value] : fields.get_ref<Json::object_t&>()) {
    if (body[key]) value = body[key].json();
  }
  fields["truncation"] = body["truncation"] && body["truncation"].json() == "auto" ? "auto" : "disabled";
  return fields;
}

class ResponsePresenter final : public OpenAiPresenter {
 public:
  ResponsePresenter(const ParsedRequest& parsed, const PreparedChat& chat, CallForms forms)
      : OpenAiPresenter(parsed.body["stream"].boolean_or(false)),
        tokenizer_(parsed.model.tokenizer),
        forms_(std::move(forms)),
        response_{{"id", fresh_id("resp_")},
                  {"object", "response"},
                  {"created_at", std::time(nullptr)},
                  {"model", parsed.model.description.name},
                  {"status", "in_progress"},
                  {"output", Json::array()},
                  {"error", nullptr},
                  {"incomplete_details", nullptr},
                  {"store", false},
                  {"usage", nullptr}} {
    response_.update(describe_request(parsed.body, chat.request));
    if (chat.dropped_messages) response_["dropped_messages"] = *chat.dropped_messages;
  }

  void open() override {
    emit("created", {{"response", response_}});
    emit("in_progress", {{"response", response_}});
  }

  // Codex's timer for silence takes no notice of comments.
  void keep_alive() override { emit("in_progress", {{"response", response_}}); }

  void add(ReplyToken step) override {
    const ReplyText& text = step.text;
    if (!text.reasoning.empty()) extend(reasoning_item, text.reasoning);
    if (step.is_reasoning) {
      has_reasoned_ = true;
      unsent_logprobs_.clear();  // they were the start of its marker
    }
    if (step.logprobs && may_be_of_message(step)) unsent_logprobs_.push_back(logprob_json(step, tokenizer_));
    if (!text.content.empty()) extend(message_item, text.content);
    for (const CallDelta& call : text.calls) {
      if (!call.name.empty()) open_call(forms_.at(call.name));
      if (kind_ == &custom_call_item) {
        text_ += call.arguments;  // whose input is known at their end
      } else if (!call.arguments.empty()) {
        extend(call_item, call.arguments);
      }
    }
  }

  void finish(const Finish& finish) override {
    const bool is_cut = finish.reason == FinishReason::length;
    if (kind_ == nullptr || (kind_ == &reasoning_item && !is_cut)) open_item(message_item, {});
    response_["status"] = is_cut ? "incomplete" : "completed";
    close_item(response_["status"]);
    if (is_cut) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {
        {"input_tokens", finish.prompt_tokens},
        {"input_tokens_details",
         {{"cached_tokens", finish.cached_tokens}, {"cache_write_tokens", finish.prefill.tokens}}},
        {"output_tokens", finish.completion_tokens},
        {"output_tokens_details", {{"reasoning_tokens", finish.reasoning_tokens}}},
        {"total_tokens", finish.prompt_tokens + finish.completion_tokens}};
    response_["timings"] = timings_json(finish);
  }

  std::string close() override {
    emit(response_["status"].get<std::string>(), {{"response", response_}});
    return streams() ? "" : print_json(response_);
  }

  void fail(const ApiError& error) override {
    response_["status"] = "failed";
    response_["error"] = {{"code", "server_error"}, {"message", error.what()}};
    emit("failed", {{"response", response_}});
    OpenAiPresenter::fail(error);
  }

 private:
  // A token without text may be part of a character, or be held back until a later one.
  bool may_be_of_message(const ReplyToken& step) const {
    if (step.is_end) return false;
    if (!step.text.content.empty()) return true;
    if (step.is_reasoning || !step.text.calls.empty()) return false;
    const bool drops_blanks = has_reasoned_ && kind_ != &message_item && unsent_logprobs_.empty();
    return !drops_blanks || tokenizer_.piece(step.token).find_first_not_of(blanks) != std::string_view::npos;
  }

  bool is_in_call() const { return kind_ == &call_item || kind_ == &custom_call_item; }

  void emit(const std::string& type, const Json& members) {
    if (!streams()) return;
    Json event{{"type", "response." + type}, {"sequence_number", sequence_number_++}};
    event.update(members);
    send(print_json(event), "response." + type);
  }

  // For an event within the open item.
  void emit_within(const std::string& type, Json members) {
    members.update({{"item_id", item_["id"]}, {"output_index", response_["output"].size()}});
    if (!is_in_call()) members["content_index"] = 0;
    emit(type, members);
  }

  Json content_part() const {
    Json part{{"type", kind_->text_event}, {"text", text_}};
    if (kind_ == &message_item) part.update({{"annotations", Json::array()}, {"logprobs", logprobs_}});
    return part;
  }

  void open_item(const ItemKind& kind, const Json& members) {
    close_item("completed");
    kind_ = &kind;
    item_ = {{"id", fresh_id(kind.id_prefix)}, {"type", kind.type}, {"status", "in_progress"}};
    if (is_in_call()) item_.update(members);
    if (&kind == &reasoning_item) item_["summary"] = Json::array();
    if (&kind == &message_item) item_["role"] = "assistant";
    if (!is_in_call()) item_["content"] = Json::array();
    emit("output_item.added", {{"output_index", response_["output"].size()}, {"item", item_}});
    if (!is_in_call()) emit_within("content_part.added", {{"part", content_part()}});
  }

  void open_call(const CallForm& form) {
    Json members{
        {"call_id", fresh_id("call_")}, {"name", form.name}, {form.is_custom ? "input" : "arguments", ""}};
    if (!form.name_space.empty()) members["namespace"] = form.name_space;
    open_item(form.is_custom ? custom_call_item : call_item, members);
  }

  void extend(const ItemKind& kind, const std::string& delta) {
    if (kind_ != &kind) open_item(kind, {});
    text_ += delta;
    Json members{{"delta", delta}};
    if (&kind == &message_item) {
      logprobs_.insert(logprobs_.end(), unsent_logprobs_.begin(), unsent_logprobs_.end());
      members["logprobs"] = std::exchange(unsent_logprobs_, Json::array());
    }
    emit_within(std::string(kind.text_event) + ".delta", std::move(members));
  }

  void close_item(const Json& status) {
    if (kind_ == nullptr) return;
    const std::string done = std::string(kind_->text_event) + ".done";
    if (kind_ == &call_item) {
      emit_within(done, {{"name", item_["name"]}, {"arguments", text_}});
      item_["arguments"] = text_;
    } else if (kind_ == &custom_call_item) {
      extend(custom_call_item, custom_input(std::exchange(text_, "")));
      emit_within(done, {{"input", text_}});
      item_["input"] = text_;
    } else {
      emit_within(done, kind_ == &message_item ? Json{{"text", text_}, {"logprobs", logprobs_}}
                                               : Json{{"text", text_}});
      emit_within("content_part.done", {{"part", content_part()}});
      item_["content"].push_back(content_part());
    }
    item_["status"] = status;
    emit("output_item.done", {{"output_index", response_["output"].size()}, {"item", item_}});
    response_["output"].push_back(std::move(item_));
    text_.clear();
  }

  Tokenizer tokenizer_;
  CallForms forms_;
  Json response_;
  size_t sequence_number_ = 0;
  const ItemKind* kind_ = nullptr;  // of the open item
  bool has_reasoned_ = false;
  Json item_;
  std::string text_;
  Json logprobs_ = Json::array();         // of the message
  Json unsent_logprobs_ = Json::array();  // of tokens that have completed no text yet
};

void read_response_logprobs(const Field& body, Request& request) {
  if (const Field top = body["top_logprobs"]) request.top_logprobs = top.integer(0, max_top_logprobs);
  request.logprobs = request.top_logprobs > 0;
  for (const Field& part : body["include"].items_or_none()) {
    request.logprobs = request.logprobs || part.string() == "message.output_text.logprobs";
  }
}

}  // namespace

Generation read_response(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  if (const Field previous = body["previous_response_id"]) {
    throw unsupported(previous.name(),
                      "Bramble stores no responses, so send all of the input; previous_response_id");
  }
  refuse_unsupported(body, {{"conversation"},
                            {"prompt"},
                            {"image"},
                            {"background", "[false]"},
                            {"context_management", "[[]]"},
                            {"n", "[1]"}});
  Chat chat = read_input_items(parsed);
  Request request = read_sampling_fields(body, parsed);
  read_response_logprobs(body, request);
  CallForms forms;
  read_chat_fields(body, chat, forms);
  PreparedChat prepared = prepare_chat(std::move(chat), std::move(request), parsed);
  auto presenter = std::make_unique<ResponsePresenter>(parsed, prepared, std::move(forms));
  return {RequestSeries{std::move(prepared.request)}, std::move(presenter)};
}

}  // namespace bramble::openai
