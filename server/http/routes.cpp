#include "server/http/routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "server/api/openai/json_text.h"
#include "server/api/openai/openapi.h"
#include "server/api/openai/server_info.h"
#include "server/api/openai/text_tools.h"
#include "server/http/generation_routes.h"
#include "server/http/page_route.h"

namespace bramble {
namespace {

constexpr std::string_view model_path = "/v1/models/";
constexpr std::string_view page_path = "/page/";

void health(Call& call, const Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine();
  const EngineStatus status = engine->status();
  if (!status.takes_requests()) throw unavailable(status.message);
  call.answer(health_report(engine->load()));
}

void cluster(Call& call, const Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine();
  call.answer(cluster_report(engine->status(), engine->cluster(), engine->context(), engine->load(),
                             service.metrics().generated_tokens()));
}

void metrics(Call& call, const Service& service) {
  call.log_only_when_debugging();
  const std::shared_ptr<Engine> engine = service.engine_if_any();
  const std::string state =
      engine ? engine_metrics(engine->status().takes_requests(), engine->load(), engine->cluster())
             : engine_metrics(false, {}, {});
  call.answer(service.metrics().text() + state, "text/plain; version=0.0.4; charset=utf-8");
}

void models(Call& call, const Service& service) {
  call.answer(model_list(service.engine()->model().name, service.start_time()));
}

// A chat may name any model and gets the one that is loaded, so any id finds it here too.
void model(Call& call, const Service& service) {
  call.answer(model_entry(service.engine()->model().name, service.start_time()));
}

void openapi(Call& call, const Service& /*service*/) {
  call.answer(openapi_document);
}

void embeddings(Call& /*call*/, const Service& /*service*/) {
  throw ApiError(400, "Bramble generates text and computes no embeddings; use another server for those", "",
                 "unsupported_route");
}

void apply_template(Call& call, const Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  call.answer(answer_apply_template(body, service.engine()->chat_format()));
}

void tokenize(Call& call, const Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  call.answer(answer_tokenize(body, service.engine()->tokenizer()));
}

void detokenize(Call& call, const Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  const std::shared_ptr<Engine> engine = service.engine();
  call.answer(answer_detokenize(body, engine->tokenizer(), engine->model().spec.vocab_size));
}

enum class Entry { needs_key, open };

struct Route {
  std::string_view method;
  std::string_view path;
  void (*answer)(Call&, const Service&);
  Entry entry = Entry::needs_key;
};

constexpr auto routes = std::to_array<Route>({
    {"GET", "/", serve_page, Entry::open},
    {"GET", page_path, serve_page, Entry::open},
    {"GET", "/health", health, Entry::open},
    {"GET", "/openapi.json", openapi, Entry::open},
    {"GET", "/metrics", metrics},
    {"GET", "/cluster", cluster},
    {"GET", "/v1/models", models},
    {"GET", model_path, model},
    {"POST", "/v1/chat/completions", chat_completions},
    {"POST", "/v1/completions", completions},
    {"POST", "/v1/responses", responses},
    {"POST", "/v1/embeddings", embeddings},
    {"POST", "/apply-template", apply_template},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
});

const Route* find_path(std::string_view path) {
  if (path.starts_with(model_path)) path = model_path;  // the rest is an id, which may hold slashes
  if (path.starts_with(page_path)) path = page_path;
  const auto* found = std::ranges::find(routes, path, &Route::path);
  return found == routes.end() ? nullptr : found;
}

void require_route(Call& call, const Route* found) {
  if (found == nullptr) {
    const bool lacks_prefix = find_path("/v1" + call.path()) != nullptr;
    throw ApiError(404,
                   fmt::format("there is no route {}{}", quote_briefly(call.path()),
                               lacks_prefix ? "; the base URL must end in /v1" : ""),
                   "", "unknown_route");
  }
  const bool is_get = found->method == "GET";
  if (call.method() != found->method && !(is_get && call.method() == "HEAD")) {
    call.set_header("Allow", is_get ? "GET, HEAD" : std::string(found->method));
    throw ApiError(405, fmt::format("{} takes {}, not {}", found->path, found->method, call.method()), "",
                   "method_not_allowed");
  }
}

void dispatch(Call& call, const Service& service) {
  const Route* found = find_path(call.path());
  if (found != nullptr) call.set_route(found->path);

  const HeaderLookup header = [&](const std::string& name) { return call.header(name); };
  for (const auto& [name, value] : cors_headers(service.access(), header)) call.set_header(name, value);
  refuse_foreign_pages(service.access(), header);
  // A preflight carries no key. It passes for any path, so that the page can read the 404 that follows.
  if (call.method() == "OPTIONS" && !header("Access-Control-Request-Method").empty()) {
    call.log_only_when_debugging();
    call.answer_no_content();
    return;
  }
  if (found == nullptr || found->entry == Entry::needs_key) require_api_key(service.access(), header);
  require_route(call, found);
  found->answer(call, service);
}

}  // namespace

std::vector<std::string> post_paths() {
  std::vector<std::string> paths;
  for (const Route& entry : routes) {
    if (entry.method == "POST") paths.emplace_back(entry.path);
  }
  return paths;
}

void route(Call& call, const Service& service) {
  try {
    dispatch(call, service);
  } catch (const std::exception& error) {
    call.fail(to_api_error(error));
  }
}

}  // namespace bramble
