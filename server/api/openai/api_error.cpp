#include "server/api/openai/api_error.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/generate/queue.h"
#include "engine/model/evaluator.h"
#include "engine/text/template_error.h"
#include "server/api/openai/json_text.h"

namespace bramble {
namespace {

const char* type_of(int status) {
  if (status == 429) return "rate_limit_error";
  if (status == 503) return "unavailable_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

std::string ApiError::to_json() const {
  return print_json({{"error",
                      {{"message", what()},
                       {"type", type_of(status_)},
                       {"param", text_or_null(param_)},
                       {"code", text_or_null(code_)}}}});
}

ApiError unsupported(const std::string& param, const std::string& what) {
  return {400, fmt::format("{} is not supported", what), param, "unsupported_parameter"};
}

ApiError unavailable(const std::string& reason) {
  return {503, reason, "", "model_unavailable"};
}

ApiError to_api_error(const std::exception& error, const std::string& prompt_field) {
  if (const auto* known = dynamic_cast<const ApiError*>(&error)) return *known;
  if (const auto* invalid = dynamic_cast<const InvalidRequest*>(&error)) {
    const std::string param = invalid->field() == "prompt" ? prompt_field : invalid->field();
    const bool too_long = dynamic_cast<const ContextExceeded*>(&error) != nullptr;
    return {400, error.what(), param, too_long ? "context_length_exceeded" : ""};
  }
  if (dynamic_cast<const TemplateError*>(&error) != nullptr) return {400, error.what(), prompt_field};
  if (dynamic_cast<const QueueFull*>(&error) != nullptr) return {429, error.what(), "", "queue_full"};
  if (dynamic_cast<const ModelUnavailable*>(&error) != nullptr) return unavailable(error.what());
  return {500, error.what()};
}

ApiError to_api_error(const Failure& failure) {
  if (failure.kind == FailureKind::invalid) return {400, failure.message};
  return failure.kind == FailureKind::internal ? ApiError(500, failure.message)
                                               : unavailable(failure.message);
}

}  // namespace bramble
