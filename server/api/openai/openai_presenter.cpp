#include "server/api/openai/openai_presenter.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/api/json_text.h"

namespace bramble {
namespace {

const char* error_type_of(int status) {
  if (status == 429) return "rate_limit_error";
  if (status == 503) return "unavailable_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

std::string openai_error_object(const ApiError& error) {
  return print_json({{"error",
                      {{"message", error.what()},
                       {"type", error_type_of(error.status())},
                       {"param", text_or_null(error.param())},
                       {"code", text_or_null(error.code())}}}});
}

void OpenAiPresenter::send(std::string_view data, std::string_view name) {
  if (!name.empty()) write(fmt::format("event: {}\n", name));
  write(fmt::format("data: {}\n\n", data));
}

}  // namespace bramble
