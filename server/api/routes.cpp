#include "server/api/routes.h"

#include <functional>

#include "server/api/openai/routes.h"
#include "server/api/openapi.h"
#include "server/api/server_info.h"
#include "server/http/page_route.h"

namespace bramble {
namespace {

void page(Call& call, Service& /*service*/) {
  serve_page(
      call,
      "Bramble serves the OpenAI API here. Give a client this address, followed by /v1, as its base URL.\n"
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
  call.answer(cluster_report(engine->status(), engine->cluster(), engine->context(), engine->load(),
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

void answer_error(Call& call, const std::exception& thrown) {
  const ApiError error = to_api_error(thrown);
  call.note(error.for_log());
  openai::answer_error(call, error);
}

}  // namespace

Site api_site(Service& service) {
  const auto by = [&service](void (*answer)(Call&, Service&)) {
    return [&service, answer](Call& call) { answer(call, service); };
  };
  std::vector<Route> routes{
      {"GET", "/", by(page), Entry::open},
      {"GET", page_path, by(page), Entry::open},
      {"GET", "/health", by(health), Entry::open},
      {"GET", "/openapi.json", by(openapi), Entry::open},
      {"GET", "/metrics", by(metrics)},
      {"GET", "/cluster", by(cluster)},
      {"GET", "/v1/models", by(openai::models)},
      {"GET", "/v1/models/", by(openai::model)},  // an id follows, which may hold slashes
      {"POST", "/v1/chat/completions", by(openai::chat_completions)},
      {"POST", "/v1/completions", by(openai::completions)},
      {"POST", "/v1/responses", by(openai::responses)},
      {"POST", "/v1/embeddings", by(openai::embeddings)},
      {"POST", "/apply-template", by(openai::apply_template)},
      {"POST", "/tokenize", by(openai::tokenize)},
      {"POST", "/detokenize", by(openai::detokenize)},
  };
  return {.routes = std::move(routes),
          .base_path = "/v1",
          .answer_error = answer_error,
          .record = std::bind_front(&Metrics::record_request, &service.metrics())};
}

}  // namespace bramble
