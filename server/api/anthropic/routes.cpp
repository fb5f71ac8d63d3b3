#include "server/api/anthropic/routes.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/api/answer_parts.h"
#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble::anthropic {
namespace {

Json model_object(const Service& service) {
  const std::shared_ptr<Engine> engine = service.engine();
  const std::string& name = engine->model().description.name;
  const size_t context = engine->model().context;
  return {{"type", "model"},       {"id", name},
          {"display_name", name},  {"created_at", utc_time(service.start_time())},
          {"lifecycle", "active"}, {"max_input_tokens", context > 0 ? Json(context) : Json()}};
}

const char* error_type_of(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return "request_too_large";
    case 429:
      return "rate_limit_error";
    case 503:
      return "overloaded_error";
    default:
      return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

}  // namespace

bool is_addressed(const Call& call) {
  return call.path().starts_with("/v1/messages") || !call.header("anthropic-version").empty();
}

void models(Call& call, Service& service) {
  const Json all = Json::array({model_object(service)});
  call.answer(print_json(
      {{"data", all}, {"has_more", false}, {"first_id", all.front()["id"]}, {"last_id", all.back()["id"]}}));
}

void model(Call& call, Service& service) {
  call.answer(print_json(model_object(service)));
}

std::string error_object(const ApiError& error) {
  std::string message = error.what();
  // Agents look for these words, and then shorten their history.
  if (error.overflow) {
    message = fmt::format("prompt is too long: {} tokens > {} maximum ({})", error.overflow->prompt_tokens,
                          error.overflow->context - 1, error.what());
  }
  return print_json(
      {{"type", "error"}, {"error", {{"type", error_type_of(error.status())}, {"message", message}}}});
}

}  // namespace bramble::anthropic
