#include "server/api/openai/routes.h"

#include <nlohmann/json.hpp>

#include "server/api/json_text.h"
#include "server/api/openai/openai_presenter.h"
#include "server/api/openai/requests.h"
#include "server/api/openai/text_tools.h"

namespace bramble::openai {
namespace {

Json model_object(const Service& service) {
  return {{"id", service.engine()->model().name},
          {"object", "model"},
          {"created", service.start_time()},
          {"owned_by", "bramble"}};
}

}  // namespace

void models(Call& call, Service& service) {
  call.answer(print_json({{"object", "list"}, {"data", Json::array({model_object(service)})}}));
}

// A chat may name any model and gets the one that is loaded, so any id finds it here too.
void model(Call& call, Service& service) {
  call.answer(print_json(model_object(service)));
}

void chat_completions(Call& call, Service& service) {
  answer_with_generation(call, service, "messages",
                         [](std::string_view body, const ServedModel& served, const Engine& engine) {
                           return read_chat_completion(body, served, engine.chat_format());
                         });
}

void completions(Call& call, Service& service) {
  answer_with_generation(call, service, "prompt",
                         [](std::string_view body, const ServedModel& served, const Engine&) {
                           return read_completion(body, served);
                         });
}

void responses(Call& call, Service& service) {
  answer_with_generation(call, service, "input",
                         [](std::string_view body, const ServedModel& served, const Engine& engine) {
                           return read_response(body, served, engine.chat_format());
                         });
}

void embeddings(Call& /*call*/, Service& /*service*/) {
  throw ApiError(400, "Bramble generates text and computes no embeddings; use another server for those", "",
                 "unsupported_route");
}

void apply_template(Call& call, Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  call.answer(answer_apply_template(body, service.engine()->chat_format()));
}

void tokenize(Call& call, Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  call.answer(answer_tokenize(body, service.engine()->tokenizer()));
}

void detokenize(Call& call, Service& service) {
  const std::string body = call.read_body();
  const auto turn = service.wait_for_turn();
  const std::shared_ptr<Engine> engine = service.engine();
  call.answer(answer_detokenize(body, engine->tokenizer(), engine->model().spec.vocab_size));
}

void answer_error(Call& call, const ApiError& error) {
  if (error.status() == 500) call.set_header("x-should-retry", "false");
  call.fail(error.status(), openai_error_object(error));
}

}  // namespace bramble::openai
