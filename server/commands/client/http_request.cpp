#include "server/commands/client/http_request.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/api/json_text.h"

namespace bramble {

std::string fetch(const HttpRequest& request, const std::stop_token& stop) {
  HttpResponse response = HttpClient().send(request, stop);
  if (!response.failure.empty()) {
    const char* fault = response.status == 0 ? "cannot reach" : "lost the connection to";
    throw ConnectionError(fmt::format("{} {}: {}", fault, request.url, response.failure));
  }
  if (response.status != 200) throw read_api_error(response.status, response.body);
  return std::move(response.body);
}

ApiError read_api_error(int status, std::string_view body) {
  Json error;
  try {
    error = parse_json(body);
  } catch (const ApiError&) {
    error = nullptr;  // a proxy's page, perhaps
  }
  if (error.contains("error")) error = Json(error["error"]);
  const auto text = [&](const char* key) {
    return error.contains(key) && error[key].is_string() ? error[key].get<std::string>() : "";
  };
  std::string message = error.is_string() ? error.get<std::string>() : text("message");
  if (message.empty()) message = fmt::format("the server answered with status {}", status);
  return {status, message, text("param"), text("code")};
}

}  // namespace bramble
