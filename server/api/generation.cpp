#include "server/api/generation.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds keep_alive_interval{5};

std::string describe(const Finish& finish, size_t choices) {
  return fmt::format("prompt {} tokens ({} cached) at {:.1f}/s, reply {} tokens at {:.1f}/s, {}{}",
                     finish.prompt_tokens, finish.cached_tokens, finish.prefill.tokens_per_second(),
                     finish.completion_tokens, finish.decode.tokens_per_second(), to_string(finish.reason),
                     choices > 1 ? fmt::format(" (the last of {} choices)", choices) : "");
}

// Carries a job's events to its presenter. Destroying it cancels the job.
class Relay {
 public:
  Relay(Generation generation, const HostedModel& model, std::shared_ptr<Engine> engine, Call& call,
        Service& service)
      : presenter_(std::move(generation.presenter)),
        engine_(std::move(engine)),
        call_(call),
        service_(service) {
    if (generation.loads_model) reply_.emplace(engine_->submit_load(model));
    if (!generation.requests) return;
    choices_ = generation.requests->size();
    reply_.emplace(engine_->submit(model, std::move(*generation.requests)));
  }

  const Presenter& presenter() const { return *presenter_; }

  // Throws an ApiError for any end but the last choice's Finish.
  std::string whole() {
    presenter_->open();
    while (relay_event()) {
    }
    return presenter_->close();
  }

  void stream(AnswerStream& answer) try {
    presenter_->open();
    do {
      if (reply_ && is_queued_) presenter_->report_position(engine_->position_of(*reply_));
      if (!answer.write(presenter_->take_output())) throw client_left();
      if (answer.silence() >= keep_alive_interval) presenter_->keep_alive();
    } while (relay_event());
    presenter_->close();
    answer.write(presenter_->take_output());
  } catch (const std::exception& thrown) {
    reply_.reset();
    const ApiError error = to_api_error(thrown);
    call_.note(error.for_log());
    presenter_->fail(error);
    answer.write(presenter_->take_output());
  }

 private:
  // Returns whether more are to come.
  bool relay_event() {
    if (!reply_) return false;
    std::optional<Event> event = next_event(*reply_, call_, service_);
    if (!event) return true;
    is_queued_ = false;
    if (const auto* progress = std::get_if<PrefillProgress>(&*event)) presenter_->report(*progress);
    if (auto* token = std::get_if<PromptToken>(&*event)) presenter_->add_to_prompt(*token);
    if (auto* step = std::get_if<ReplyToken>(&*event)) {
      count_token();
      presenter_->add(std::move(*step));
    }
    if (const auto* finish = std::get_if<Finish>(&*event)) {
      count_reply(*finish);
      call_.note(describe(*finish, choices_));
      presenter_->finish(*finish);
      ++finished_;
    }
    return finished_ < choices_;
  }

  void count_token() {
    if (!std::exchange(has_first_token_, true)) {
      service_.metrics().record_first_token(call_.elapsed_seconds());
    }
    ++reply_tokens_;
    service_.metrics().record_token();
  }

  void count_reply(const Finish& finish) {
    while (reply_tokens_ < finish.completion_tokens) count_token();  // those of a stop string never arrive
    reply_tokens_ = 0;
    service_.metrics().record_reply(finish);
  }

  std::unique_ptr<Presenter> presenter_;
  size_t choices_ = 0;
  std::shared_ptr<Engine> engine_;
  std::optional<Reply> reply_;
  Call& call_;
  Service& service_;
  size_t finished_ = 0;
  bool is_queued_ = true;
  bool has_first_token_ = false;
  size_t reply_tokens_ = 0;  // counted of the current choice
};

// Null if the shortcut has answered.
std::shared_ptr<Relay> submit(Call& call, Service& service, const char* prompt_field, GenerationReader read,
                              Shortcut shortcut) try {
  std::shared_ptr<Relay> relay;
  const ModelNeed need{.kind = ModelKind::chat, .shortcut = shortcut};
  with_parsed_body(call, service, need, [&](const ParsedRequest& parsed, const auto& engine) {
    relay = std::make_shared<Relay>(read(parsed), parsed.model, engine, call, service);
  });
  return relay;
} catch (const std::exception& error) {
  throw to_api_error(error, prompt_field);
}

}  // namespace

const char* to_string(FinishReason reason) {
  if (reason == FinishReason::tool_calls) return "tool_calls";
  return reason == FinishReason::length ? "length" : "stop";
}

void answer_with_generation(Call& call, Service& service, const char* prompt_field, GenerationReader read,
                            Shortcut shortcut) {
  const std::shared_ptr<Relay> relay = submit(call, service, prompt_field, read, shortcut);
  if (!relay) return;
  if (relay->presenter().streams()) {
    call.answer_with_stream(relay->presenter().stream_content_type(),
                            [relay](AnswerStream& answer) { relay->stream(answer); });
  } else {
    call.answer(relay->whole());
  }
}

void answer_at_once(Call& call, Service& service, JsonAnswerer answer, std::optional<ModelKind> kind) {
  with_parsed_body(call, service, {.kind = kind, .needs_context = false},
                   [&](const ParsedRequest& parsed, const auto& /*engine*/) { call.answer(answer(parsed)); });
}

}  // namespace bramble
