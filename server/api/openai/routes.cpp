#include "server/api/openai/routes.h"

#include <nlohmann/json.hpp>

#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble::openai {
namespace {

// OpenAI tells no context length, so clients look for it under the names of OpenRouter and vLLM.
Json model_object(const Service& service) {
  const std::shared_ptr<Engine> engine = service.engine();
  const size_t context = engine->model().context;
  const Json known_context = context > 0 ? Json(context) : Json();
  return {{"id", engine->model().description.name}, {"object", "model"},
          {"created", service.start_time()},        {"owned_by", "bramble"},
          {"context_length", known_context},        {"max_model_len", known_context}};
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

void models(Call& call, Service& service) {
  call.answer(print_json({{"object", "list"}, {"data", Json::array({model_object(service)})}}));
}

// A chat may name any model and gets the one that is loaded, so any id finds it here too.
void model(Call& call, Service& service) {
  call.answer(print_json(model_object(service)));
}

void embeddings(Call& /*call*/, Service& /*service*/) {
  throw ApiError(400, "Bramble generates text and computes no embeddings; use another server for those", "",
                 "unsupported_route");
}

std::string error_object(const ApiError& error) {
  return print_json({{"error",
                      {{"message", error.what()},
                       {"type", error_type_of(error.status())},
                       {"param", text_or_null(error.param())},
                       {"code", text_or_null(error.code())}}}});
}

}  // namespace bramble::openai
