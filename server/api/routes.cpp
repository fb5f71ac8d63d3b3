#include "server/api/routes.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "server/api/anthropic/routes.h"
#include "server/api/generation.h"
#include "server/api/ollama/routes.h"
#include "server/api/openai/routes.h"
#include "server/api/openapi.h"
#include "server/api/server_info.h"
#include "server/http/page_route.h"

namespace bramble {
namespace {

constexpr std::string_view model_path = "/v1/models/";  // an id follows, which may hold slashes

void page(Call& call, Service& /*service*/) {
  serve_page(
      call,
      "Bramble serves the OpenAI API here. Give a client this address, followed by /v1, as its base URL.\n"
      "Clients of Anthropic's or Ollama's API take the address as it is.\n"
      "Open this address in a browser to chat.\n"
      "POST /v1/chat/completions\nGET  /v1/models\nGET  /health\nGET  /cluster\n");
}

void health(Call& call, Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine();
  const EngineStatus status = engine->status();
  if (!status.takes_requests()) throw unavailable(status.message);
  call.answer(health_report(engine->load()));
}

void cluster(Call& call, Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine();
  const ClusterStatus nodes = engine->cluster();
  call.answer(cluster_report(engine->status(), nodes, engine->catalog().entry(nodes.slot), engine->load(),
                             service.metrics().generated_tokens()));
}

void metrics(Call& call, Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine_if_any();
  const std::string state =
      engine ? engine_metrics(engine->status().takes_requests(), engine->load(), engine->cluster())
             : engine_metrics(false, {}, {});
  call.answer(service.metrics().text() + state, "text/plain; version=0.0.4; charset=utf-8");
}

void openapi(Call& call, Service& /*service*/) {
  call.answer(openapi_document);
}

void list_models(Call& call, Service& service) {
  const std::vector<CatalogEntry> all = service.engine()->catalog().entries();
  // The page asks every second while a model loads.
  if (std::ranges::count(all, ModelState::loading, &CatalogEntry::state) > 0) call.log_only_when_debugging();
  const auto word = anthropic::is_addressed(call) ? anthropic::model_list : openai::model_list;
  call.answer(print_json(word(all, service.start_time())));
}

// Any name gets the default in a chat, so it does here too.
void describe_model(Call& call, Service& service) {
  const std::string id = call.path().substr(model_path.size());
  if (id.empty()) return list_models(call, service);
  const std::shared_ptr<Engine> engine = service.engine();
  const auto word = anthropic::is_addressed(call) ? anthropic::model_object : openai::model_object;
  call.answer(print_json(
      word(engine->catalog().entry(engine->catalog().find(id).value_or(0)), service.start_time())));
}

void answer_error(Call& call, const std::exception& thrown) {
  const ApiError error = to_api_error(thrown);
  call.note(error.for_log());
  // The SDKs of both OpenAI and Anthropic heed it.
  if (error.status() == 500) call.set_header("x-should-retry", "false");
  const std::string body = call.path().starts_with("/api/") ? ollama::error_object(error)
                           : anthropic::is_addressed(call)  ? anthropic::error_object(error)
                                                            : openai::error_object(error);
  call.fail(error.status(), body);
}

}  // namespace

Site api_site(Service& service) {
  const auto by = [&service](void (*answer)(Call&, Service&)) {
    return [&service, answer](Call& call) { answer(call, service); };
  };
  const auto generating = [&service](GenerationReader read, const char* prompt_field,
                                     Shortcut shortcut = nullptr) {
    return [&service, read, prompt_field, shortcut](Call& call) {
      answer_with_generation(call, service, prompt_field, read, shortcut);
    };
  };
  const auto embedding = [&service](EmbeddingReader read, ModelKind kind = ModelKind::embedding) {
    return [&service, read, kind](Call& call) { answer_with_embedding(call, service, kind, read); };
  };
  const auto at_once = [&service](JsonAnswerer answer, std::optional<ModelKind> kind = {}) {
    return [&service, answer, kind](Call& call) { answer_at_once(call, service, answer, kind); };
  };
  std::vector<Route> routes{
      {"GET", "/", by(page), Entry::open},
      {"GET", page_path, by(page), Entry::open},
      {"GET", "/health", by(health), Entry::open},
      {"GET", "/openapi.json", by(openapi), Entry::open},
      {"GET", "/metrics", by(metrics)},
      {"GET", "/cluster", by(cluster)},
      {"GET", "/v1/models", by(list_models)},
      {"GET", model_path, by(describe_model)},
      {"POST", "/v1/chat/completions", generating(openai::read_chat_completion, "messages")},
      {"POST", "/v1/completions", generating(openai::read_completion, "prompt")},
      {"POST", "/v1/responses", generating(openai::read_response, "input")},
      {"POST", "/v1/embeddings", embedding(openai::read_embeddings)},
      {"POST", "/v1/rerank", embedding(openai::read_rerank, ModelKind::reranker)},
      {"POST", "/infill", generating(openai::read_infill, "input_prefix")},
      {"POST", "/apply-template", at_once(openai::apply_template, ModelKind::chat)},
      {"POST", "/tokenize", at_once(openai::tokenize)},
      {"POST", "/detokenize", at_once(openai::detokenize)},

      {"POST", "/v1/messages", generating(anthropic::read_message_request, "messages")},
      {"POST", "/v1/messages/count_tokens", at_once(anthropic::count_tokens, ModelKind::chat)},

      {"POST", "/api/chat", generating(ollama::read_chat_request, "messages", ollama::unload_by_chat)},
      {"POST", "/api/generate",
       generating(ollama::read_generate_request, "prompt", ollama::unload_by_generate)},
      {"POST", "/api/embed", embedding(ollama::read_embed_request)},
      {"POST", "/api/embeddings", embedding(ollama::read_embeddings_request)},
      {"GET", "/api/tags", by(ollama::tags)},
      {"GET", "/api/ps", by(ollama::running_models)},
      {"POST", "/api/show", by(ollama::show)},
      {"GET", "/api/version", by(ollama::version)},
      {"POST", "/api/pull", by(ollama::refuse_change)},
      {"POST", "/api/push", by(ollama::refuse_change)},
      {"POST", "/api/create", by(ollama::refuse_change)},
      {"POST", "/api/copy", by(ollama::refuse_change)},
      {"POST", "/api/blobs/", by(ollama::refuse_change)},
      {"DELETE", "/api/delete", by(ollama::refuse_change)},
  };
  return {.routes = std::move(routes),
          .base_path = "/v1",
          .answer_error = answer_error,
          .record = std::bind_front(&Metrics::record_request, &service.metrics())};
}

}  // namespace bramble
