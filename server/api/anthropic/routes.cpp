#include "server/api/anthropic/routes.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/api/answer_parts.h"
#include "server/http/call.h"

namespace bramble::anthropic {
namespace {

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

Json model_object(const CatalogEntry& entry, int64_t created) {
  return {{"type", "model"},
          {"id", entry.summary.name},
          {"display_name", entry.summary.name},
          {"created_at", utc_time(created)},
          {"lifecycle", "active"},
          {"max_input_tokens", entry.context > 0 ? Json(entry.context) : Json()}};
}

// This API has only chats.
Json model_list(const std::vector<CatalogEntry>& entries, int64_t created) {
  Json all = Json::array();
  for (const CatalogEntry& entry : entries) {
    if (entry.summary.kind == ModelKind::chat) all.push_back(model_object(entry, created));
  }
  return {{"data", all},
          {"has_more", false},
          {"first_id", all.empty() ? Json() : all.front()["id"]},
          {"last_id", all.empty() ? Json() : all.back()["id"]}};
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
