#include "server/api/openai/choice_presenter.h"

#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>

namespace bramble::openai {
namespace {

Json usage_json(const Finish& finish) {
  return {{"prompt_tokens", finish.prompt_tokens},
          {"completion_tokens", finish.completion_tokens},
          {"total_tokens", finish.prompt_tokens + finish.completion_tokens},
          {"prompt_tokens_details", {{"cached_tokens", finish.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", finish.reasoning_tokens}}}};
}

}  // namespace

ChoicePresenter::ChoicePresenter(const ParsedRequest& parsed, Names names)
    : OpenAiPresenter(parsed.body["stream"].boolean_or(false)),
      names_(names),
      id_(fresh_id(names.id_prefix)),
      created_(std::time(nullptr)),
      model_(parsed.model.description.name),
      tokenizer_(parsed.model.tokenizer),
      includes_usage_(parsed.body["stream_options"]["include_usage"].boolean_or(false) && streams()),
      reports_progress_(parsed.body["return_progress"].boolean_or(false) && streams()),
      per_prompt_(parsed.body["n"] ? parsed.body["n"].integer(1, max_choices) : 1) {}

RequestSeries ChoicePresenter::plan_choices(Request first, std::vector<std::vector<Token>> later_prompts) {
  has_logprobs_ = first.logprobs;
  first.reports_progress = reports_progress_;
  RequestSeries requests{std::move(first), std::move(later_prompts), per_prompt_};
  count_ = requests.size();
  if (count_ > max_choices) {
    throw ApiError(400, fmt::format("n times the number of prompts must be at most {}", max_choices), "n");
  }
  return requests;
}

void ChoicePresenter::open_choice() {
  if (!streams()) return;
  if (Json members = opening_members(); !members.is_null()) send(print_json(chunk(std::move(members))));
}

void ChoicePresenter::report_position(size_t requests_ahead) {
  if (!reports_progress_ || requests_ahead == 0 ||
      std::exchange(position_, requests_ahead) == requests_ahead) {
    return;
  }
  Json event = chunk(members_of({}));
  event["queue_position"] = requests_ahead;
  send(print_json(event));
}

void ChoicePresenter::report(const PrefillProgress& progress) {
  Json event = chunk(members_of({}));
  event["prompt_progress"] = {{"total", progress.total},
                              {"cache", progress.cached},
                              {"processed", progress.processed},
                              {"time_ms", static_cast<int64_t>(progress.seconds * 1000)}};
  send(print_json(event));
}

void ChoicePresenter::add(ReplyToken step) {
  if (step.is_end && !lists_end_token()) step.logprobs.reset();
  if (step.text.empty() && !step.logprobs) return;
  if (streams()) {
    send(print_json(chunk(members_of({&step, 1}))));
  } else {
    steps_.push_back(std::move(step));
  }
}

void ChoicePresenter::finish(const Finish& finish) {
  if (index_ % per_prompt_ == 0) {
    total_.prompt_tokens += finish.prompt_tokens;
    total_.cached_tokens += finish.cached_tokens;
  }
  total_.completion_tokens += finish.completion_tokens;
  total_.reasoning_tokens += finish.reasoning_tokens;
  total_.drafted_tokens += finish.drafted_tokens;
  total_.accepted_tokens += finish.accepted_tokens;
  total_.prefill = total_.prefill + finish.prefill;
  total_.decode = total_.decode + finish.decode;

  Json finished = choice(members_of(std::exchange(steps_, {})), to_string(finish.reason));
  const bool is_last = ++index_ == count_;
  if (!streams()) {
    choices_.push_back(printed(finished));
    return;
  }
  Json event = envelope(Json::array({std::move(finished)}));
  if (is_last && !includes_usage_) event["timings"] = timings_json(total_);
  send(print_json(event));
  if (!is_last) open_choice();
}

std::string ChoicePresenter::close() {
  Json last = envelope(Json::array());
  last["usage"] = usage_json(total_);
  last["timings"] = timings_json(total_);
  if (!streams()) {
    last["choices"] = std::move(choices_);  // last, because an object that grows copies its members
    return print_json(last);
  }
  if (includes_usage_) send(print_json(last));
  send("[DONE]");
  return "";
}

Json ChoicePresenter::envelope(Json choices) const {
  Json result{{"id", id_},
              {"object", streams() ? names_.chunk : names_.whole},
              {"created", created_},
              {"model", model_},
              {"choices", std::move(choices)}};
  if (dropped_messages_) result["dropped_messages"] = *dropped_messages_;
  if (includes_usage_) result["usage"] = nullptr;
  return result;
}

Json ChoicePresenter::choice(Json members, Json finish_reason) const {
  members["index"] = index_;
  members["finish_reason"] = std::move(finish_reason);
  return members;
}

Json ChoicePresenter::chunk(Json members) const {
  return envelope(Json::array({choice(std::move(members), nullptr)}));
}

}  // namespace bramble::openai
