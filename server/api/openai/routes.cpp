#include "server/api/openai/routes.h"

#include <nlohmann/json.hpp>

#include "engine/embed/model_kind.h"

namespace bramble::openai {
namespace {

const char* name_of_state(ModelState state) {
  if (state == ModelState::failed) return "failed";
  return state == ModelState::loaded ? "loaded" : state == ModelState::loading ? "loading" : "unloaded";
}

const char* error_type_of(int status) {
  if (status == 429) return "rate_limit_error";
  if (status == 503) return "unavailable_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

// OpenAI tells no context length, so clients look for it under the names of OpenRouter and vLLM.
Json model_object(const CatalogEntry& entry, int64_t created) {
  const Json context = entry.context > 0 ? Json(entry.context) : Json();
  return {{"id", entry.summary.name},
          {"object", "model"},
          {"created", created},
          {"owned_by", "bramble"},
          {"kind", to_string(entry.summary.kind)},
          {"status", name_of_state(entry.state)},
          {"problem", text_or_null(entry.problem)},
          {"context_length", context},
          {"max_model_len", context}};
}

Json model_list(const std::vector<CatalogEntry>& entries, int64_t created) {
  Json all = Json::array();
  for (const CatalogEntry& entry : entries) all.push_back(model_object(entry, created));
  return {{"object", "list"}, {"data", std::move(all)}};
}

std::string error_object(const ApiError& error) {
  return print_json({{"error",
                      {{"message", error.what()},
                       {"type", error_type_of(error.status())},
                       {"param", text_or_null(error.param())},
                       {"code", text_or_null(error.code())}}}});
}

}  // namespace bramble::openai
