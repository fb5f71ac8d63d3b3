#include "server/http/generation_routes.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "server/api/openai/generation.h"

namespace bramble {
namespace {

// How soon a client's leaving is noticed while no token arrives.
constexpr std::chrono::milliseconds watch_interval{25};

// Only for the log: nobody is there to read it.
ApiError client_left() {
  return {499, "the client left"};
}

std::string describe(const Finish& finish, size_t choices) {
  return fmt::format("prompt {} tokens ({} cached) at {:.1f}/s, reply {} tokens at {:.1f}/s, {}{}",
                     finish.prompt_tokens, finish.cached_tokens, finish.prefill.tokens_per_second(),
                     finish.completion_tokens, finish.decode.tokens_per_second(), to_string(finish.reason),
                     choices > 1 ? fmt::format(" (the last of {} choices)", choices) : "");
}

// Carries a job's events to its presenter. Destroying it cancels the job.
class Relay {
 public:
  Relay(Generation generation, std::shared_ptr<Engine> engine, Call& call, const Service& service)
      : presenter_(std::move(generation.presenter)),
        choices_(generation.requests.size()),
        engine_(std::move(engine)),
        reply_(engine_->submit(std::move(generation.requests))),
        call_(call),
        service_(service) {}

  bool streams() const { return presenter_->streams(); }

  // Both throw an ApiError for any end but the last choice's Finish.
  std::string whole() {
    presenter_->open();
    while (relay_event()) {
    }
    return presenter_->close();
  }

  void stream(EventStream& events) try {
    presenter_->open();
    do {
      if (is_queued_) presenter_->report_position(engine_->position_of(reply_));
      flush(events);
      events.keep_alive();
      if (events.is_broken()) throw client_left();
    } while (relay_event());
    presenter_->close();
    flush(events);
  } catch (const ApiError& error) {
    reply_.cancel();
    presenter_->fail(error);
    flush(events);
    throw;
  }

 private:
  // Returns whether more are to come.
  bool relay_event() {
    // A shutdown also looks like a closed socket, and what was generated before it is still delivered.
    if (call_.client_has_left() && !service_.is_shutting_down()) throw client_left();
    std::optional<Event> event = reply_.next(watch_interval);
    if (!event) {
      service_.check_not_shutting_down();
      return true;
    }
    is_queued_ = false;
    if (const auto* failure = std::get_if<Failure>(&*event)) throw to_api_error(*failure);
    if (const auto* progress = std::get_if<PrefillProgress>(&*event)) presenter_->report(*progress);
    if (auto* step = std::get_if<ReplyToken>(&*event)) {
      call_.count_token();
      presenter_->add(std::move(*step));
    }
    if (const auto* finish = std::get_if<Finish>(&*event)) {
      call_.count_reply(*finish);
      call_.note(describe(*finish, choices_));
      presenter_->finish(*finish);
      ++finished_;
    }
    return finished_ < choices_;
  }

  void flush(EventStream& events) {
    for (const auto& [name, data] : presenter_->take_events()) {
      name.empty() ? events.send(data) : events.send(name, data);
    }
  }

  std::unique_ptr<Presenter> presenter_;
  size_t choices_;
  std::shared_ptr<Engine> engine_;
  Reply reply_;
  Call& call_;
  const Service& service_;
  size_t finished_ = 0;
  bool is_queued_ = true;
};

using Read = Generation (*)(std::string_view body, const ServedModel& model, const Engine& engine);

std::shared_ptr<Relay> submit(Call& call, const Service& service, const char* prompt_field, Read read) try {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  const std::shared_ptr<Engine> engine = service.engine();
  // A request is checked against the context, which a cluster that is starting does not know.
  if (const EngineStatus status = engine->status(); !status.takes_requests()) {
    throw unavailable(status.message);
  }
  const ServedModel model{engine->model().name, engine->tokenizer(), engine->default_sampling()};
  return std::make_shared<Relay>(read(body, model, *engine), engine, call, service);
} catch (const std::exception& error) {
  throw to_api_error(error, prompt_field);
}

void generate(Call& call, const Service& service, const char* prompt_field, Read read) {
  const std::shared_ptr<Relay> relay = submit(call, service, prompt_field, read);
  if (relay->streams()) {
    call.answer_with_events([relay](EventStream& events) { relay->stream(events); });
  } else {
    call.answer(relay->whole());
  }
}

}  // namespace

void chat_completions(Call& call, const Service& service) {
  generate(call, service, "messages",
           [](std::string_view body, const ServedModel& model, const Engine& engine) {
             return read_chat_completion(body, model, engine.chat_format());
           });
}

void completions(Call& call, const Service& service) {
  generate(call, service, "prompt", [](std::string_view body, const ServedModel& model, const Engine&) {
    return read_completion(body, model);
  });
}

void responses(Call& call, const Service& service) {
  generate(call, service, "input", [](std::string_view body, const ServedModel& model, const Engine& engine) {
    return read_response(body, model, engine.chat_format());
  });
}

}  // namespace bramble
