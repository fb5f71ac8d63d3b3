#include "server/api/api_error.h"

#include <fmt/format.h>

#include "engine/generate/queue.h"
#include "engine/model/evaluator.h"
#include "engine/text/template_error.h"

namespace bramble {

// A 4xx's message may quote the body or the path, unless it is about the connection or the origin.
std::string ApiError::for_log() const {
  if (status() >= 499 || status() == 403 || status() == 408) return what();
  return code().empty() ? param_ : code();
}

ApiError unsupported(const std::string& param, const std::string& what) {
  return {400, fmt::format("{} is not supported", what), param, "unsupported_parameter"};
}

ApiError unavailable(const std::string& reason) {
  return {503, reason, "", "model_unavailable"};
}

ApiError client_left() {
  return {499, "the client left"};
}

ApiError to_api_error(const std::exception& error, const std::string& prompt_field) {
  if (const auto* known = dynamic_cast<const ApiError*>(&error)) return *known;
  if (const auto* refusal = dynamic_cast<const HttpError*>(&error)) {
    return {refusal->status(), error.what(), "", refusal->code()};
  }
  if (const auto* exceeded = dynamic_cast<const ContextExceeded*>(&error)) {
    ApiError too_long(400, error.what(), prompt_field, "context_length_exceeded");
    too_long.overflow = {exceeded->prompt_tokens, exceeded->context};
    return too_long;
  }
  if (const auto* invalid = dynamic_cast<const InvalidRequest*>(&error)) {
    return {400, error.what(), invalid->field() == "prompt" ? prompt_field : invalid->field()};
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
