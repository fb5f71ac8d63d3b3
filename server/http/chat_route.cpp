#include "server/http/chat_route.h"

#include <fmt/format.h>

#include <chrono>
#include <map>
#include <utility>
#include <vector>

#include "server/openai/chat_request.h"
#include "server/openai/chat_response.h"

namespace bramble {
namespace {

// How soon a client's leaving is noticed while no token arrives.
constexpr std::chrono::milliseconds watch_interval{25};

// Only for the log: nobody is there to read it.
ApiError client_left() {
  return {499, "the client left"};
}

// The sampler would find this out only after the request has been accepted.
void require_token_to_pick(const Request& request, const Engine& engine) {
  const std::map<Token, float>& biases = request.sampling.logit_bias;
  for (Token token = 0; std::cmp_less(token, engine.model().hyper.vocab_size); ++token) {
    if (request.ignore_eos && engine.tokenizer().is_end(token)) continue;
    const auto bias = biases.find(token);
    if (bias == biases.end() || bias->second > banning_bias) return;
  }
  throw ApiError(400, "logit_bias leaves no token to pick", "logit_bias");
}

std::string describe(const Finish& finish) {
  const auto rate = [](const Phase& phase) {
    return phase.seconds > 0 ? static_cast<double>(phase.tokens) / phase.seconds : 0;
  };
  return fmt::format("prompt {} tokens ({} cached) at {:.1f}/s, reply {} tokens at {:.1f}/s, {}",
                     finish.prompt_tokens, finish.cached_tokens, rate(finish.prefill),
                     finish.completion_tokens, rate(finish.decode), to_string(finish.reason));
}

// Hands each step to `on_step` and calls `on_turn` between events. Any end but a Finish throws an ApiError.
// The reply is taken by value so that every way out cancels it.
template <class OnStep, class OnTurn>
Finish follow(Reply reply, Call& call, const Service& service, OnStep on_step, OnTurn on_turn) {
  while (true) {
    // A shutdown also looks like a closed socket, and what was generated before it is still delivered.
    if (call.client_has_left() && !service.is_shutting_down()) throw client_left();
    on_turn();

    std::optional<Event> event = reply.next(watch_interval);
    if (!event) {
      service.check_not_shutting_down();
      continue;
    }
    if (const auto* failure = std::get_if<Failure>(&*event)) throw to_api_error(*failure);
    if (const auto* finish = std::get_if<Finish>(&*event)) {
      call.count_reply(*finish);
      call.note(describe(*finish));
      return *finish;
    }
    call.count_token();
    on_step(std::get<ReplyToken>(std::move(*event)));
  }
}

void answer_whole(Reply reply, const ChatResponse& response, Call& call, const Service& service) {
  std::vector<ReplyToken> steps;
  const auto keep = [&](ReplyToken step) { steps.push_back(std::move(step)); };
  const Finish finish = follow(std::move(reply), call, service, keep, [] {});
  call.answer(response.whole(steps, finish));
}

void stream(Reply reply, const ChatResponse& response, Call& call, const Service& service,
            EventStream& events) {
  const auto send = [&](const ReplyToken& step) {
    if (const std::string chunk = response.chunk(step); !chunk.empty()) events.send(chunk);
  };
  const auto keep_alive = [&] {
    events.keep_alive();
    if (events.is_broken()) throw client_left();
  };
  events.send(response.first_chunk());
  const Finish finish = follow(std::move(reply), call, service, send, keep_alive);
  for (const std::string& chunk : response.last_chunks(finish)) events.send(chunk);
  events.send("[DONE]");
}

}  // namespace

void chat_completions(Call& call, const Service& service) {
  const std::string body = call.read_body();
  const std::shared_ptr<Engine> engine = service.engine();
  ChatRequest chat = read_chat_request(body, engine->chat_template(), engine->tokenizer());
  require_token_to_pick(chat.request, *engine);
  const ChatResponse response(chat, engine->model().name, engine->tokenizer());
  Reply reply = engine->submit(std::move(chat.request));
  if (!chat.stream) {
    answer_whole(std::move(reply), response, call, service);
    return;
  }
  call.answer_with_events(
      [shared = std::make_shared<Reply>(std::move(reply)), response, &call, &service](EventStream& events) {
        stream(std::move(*shared), response, call, service, events);
      });
}

}  // namespace bramble
