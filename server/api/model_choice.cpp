#include "server/api/model_choice.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/api/api_error.h"
#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble {
namespace {

// How soon a client's leaving is noticed while nothing else happens.
constexpr std::chrono::milliseconds watch_interval{25};

const char* a_model_of(ModelKind kind) {
  return kind == ModelKind::chat        ? "a chat model"
         : kind == ModelKind::embedding ? "an embedding model"
                                        : "a reranker";
}

// A shutdown also looks like a closed socket, and what was generated before it is still delivered.
void require_client(const Call& call, const Service& service) {
  if (call.client_has_left() && !service.is_shutting_down()) throw client_left();
}

size_t choose_slot(const ModelCatalog& catalog, const Field& body, std::optional<ModelKind> kind) {
  if (const std::optional<size_t> named = catalog.find(body["model"].string_or(""))) return *named;
  if (!kind) return 0;
  if (const std::optional<size_t> first = catalog.first_of(*kind)) return *first;
  const char* example = *kind == ModelKind::chat        ? "ibm-granite/granite-4.0-350m"
                        : *kind == ModelKind::embedding ? "sentence-transformers/all-MiniLM-L6-v2"
                                                        : "cross-encoder/ms-marco-MiniLM-L6-v2";
  throw ApiError(
      400,
      fmt::format("this route needs {}, and the server has none; add one with --models, such as {}",
                  a_model_of(*kind), example),
      "", "unsupported_route");
}

void require_kind(const HostedModel& model, std::optional<ModelKind> kind) {
  if (!kind || model.kind == *kind) return;
  throw ApiError(400,
                 fmt::format("{} is {}, and this route needs {}", model.description.name,
                             a_model_of(model.kind), a_model_of(*kind)),
                 "model");
}

void await_opening(const std::shared_future<void>& opening, const Call& call, const Service& service) {
  while (opening.wait_for(watch_interval) != std::future_status::ready) {
    require_client(call, service);
    service.check_not_shutting_down();
  }
  opening.get();
}

}  // namespace

// The turn is not held while a model downloads or loads, so the body is parsed again afterwards.
void with_parsed_body(Call& call, Service& service, ModelNeed need,
                      const std::function<void(const ParsedRequest&, const std::shared_ptr<Engine>&)>& use) {
  const std::string text = call.read_body();
  while (true) {
    auto turn = service.wait_for_turn();
    const std::shared_ptr<Engine> engine = service.engine();
    JsonParser parser;
    Json json = parser.parse_body(text);
    if (need.shortcut != nullptr) {
      if (const auto answer = need.shortcut(Field(json), engine->catalog())) return call.answer(*answer);
    }
    const size_t slot = choose_slot(engine->catalog(), Field(json), need.kind);
    if (need.needs_context) engine->require_open(slot);
    const HostedModel* model = engine->catalog().model(slot);
    if (model != nullptr) require_kind(*model, need.kind);
    if (model != nullptr && (!need.needs_context || (model->context > 0 && !model->context_may_grow))) {
      return use({Field(json), parser, *model, service.defaults()}, engine);
    }
    json = nullptr;
    turn.unlock();
    if (model == nullptr) {
      await_opening(engine->catalog().open(slot), call, service);
    } else {
      await_values(engine->submit_load(*model), call, service);
    }
  }
}

std::optional<Event> next_event(Reply& reply, const Call& call, const Service& service) {
  require_client(call, service);
  std::optional<Event> event = reply.next(watch_interval);
  if (!event) service.check_not_shutting_down();
  if (const auto* failure = event ? std::get_if<Failure>(&*event) : nullptr) throw to_api_error(*failure);
  return event;
}

std::vector<float> await_values(Reply reply, const Call& call, const Service& service) {
  while (true) {
    if (std::optional<Event> event = next_event(reply, call, service)) {
      return std::move(std::get<Done>(*event).values);
    }
  }
}

}  // namespace bramble
