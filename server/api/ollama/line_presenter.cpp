#include "server/api/ollama/line_presenter.h"

#include <ctime>

#include "server/api/answer_parts.h"
#include "server/api/ollama/routes.h"

namespace bramble::ollama {
namespace {

int64_t nanoseconds(double seconds) {
  return static_cast<int64_t>(seconds * 1e9);
}

}  // namespace

LinePresenter::LinePresenter(const ParsedRequest& parsed, Form form)
    : Presenter(parsed.body["stream"].boolean_or(true)),
      form_(form),
      model_(parsed.model.description.name),
      tokenizer_(parsed.model.tokenizer) {}

void LinePresenter::add(ReplyToken step) {
  if (context_) context_->push_back(step.token);
  if (step.logprobs && !step.is_end) logprobs_.push_back(logprob_json(step, tokenizer_));
  unsent_.append(step.text);
  // A call's arguments are an object here, so the calls wait for the end.
  if (streams() && !unsent_.empty() && unsent_.calls.empty()) write_line(take_object(false));
}

void LinePresenter::finish(const Finish& finish) {
  // Clients look for the calls before the last line, where Ollama has them.
  if (streams() && !unsent_.empty()) write_line(take_object(false));
  const double total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  last_.update({{"done_reason", finish.reason == FinishReason::length ? "length" : "stop"},
                {"total_duration", nanoseconds(total)},
                {"load_duration", nanoseconds(total - finish.prefill.seconds - finish.decode.seconds)},
                {"prompt_eval_count", finish.prompt_tokens},
                {"prompt_eval_duration", nanoseconds(finish.prefill.seconds)},
                {"eval_count", finish.completion_tokens},
                {"eval_duration", nanoseconds(finish.decode.seconds)}});
  if (context_) last_["context"] = *context_;
}

std::string LinePresenter::close() {
  Json object = take_object(true);
  object.update(last_);
  if (!streams()) return print_json(object);
  write_line(object);
  return "";
}

void LinePresenter::fail(const ApiError& error) {
  write(error_object(error) + "\n");
}

Json LinePresenter::take_object(bool is_done) {
  Json object = envelope(std::exchange(unsent_, {}), is_done);
  if (!logprobs_.is_null()) object["logprobs"] = std::exchange(logprobs_, Json());
  return object;
}

Json LinePresenter::envelope(const ReplyText& text, bool is_done) const {
  Json object{{"model", model_}, {"created_at", utc_time(std::time(nullptr))}};
  Json members = form_ == Form::chat ? Json{{"role", "assistant"}, {"content", text.content}}
                                     : Json{{"response", text.content}};
  if (!text.reasoning.empty()) members["thinking"] = text.reasoning;
  for (const CallDelta& call : text.calls) {
    const std::optional<Json> arguments = whole_arguments(call.arguments);
    if (!arguments) continue;
    members["tool_calls"].push_back(
        {{"id", fresh_id("call_")},
         {"function", {{"index", call.index}, {"name", call.name}, {"arguments", *arguments}}}});
  }
  object.update(form_ == Form::chat ? Json{{"message", members}} : members);
  object["done"] = is_done;
  return object;
}

}  // namespace bramble::ollama
