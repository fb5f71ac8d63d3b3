#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "server/api/anthropic/routes.h"
#include "server/api/ollama/routes.h"
#include "server/api/openai/routes.h"
#include "tests/fuzz/targets.h"
#include "tests/server/api/byte_server.h"

namespace bramble::fuzz {
namespace {

constexpr std::array request_readers{openai::read_chat_completion,    openai::read_response,
                                     openai::read_completion,         openai::read_infill,
                                     anthropic::read_message_request, ollama::read_chat_request,
                                     ollama::read_generate_request};

Vocabulary vocabulary_with_infill() {
  Vocabulary vocabulary = byte_vocabulary();
  for (const char* marker : {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"}) {
    vocabulary.tokens.emplace_back(marker);
    vocabulary.kinds.push_back(TokenKind::control);
    if (!vocabulary.scores.empty()) vocabulary.scores.push_back(0);
  }
  return vocabulary;
}

Generation read_generation(GenerationReader read, std::string_view body) {
  static const ByteServer server(
      "{# </think> #}{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
      "{% if add_generation_prompt %}<|start|>assistant:{% endif %}",
      vocabulary_with_infill());
  Generation generation = server.read(read, body);
  for (size_t i = 0; generation.requests && i < generation.requests->size(); ++i) {
    validate(generation.requests->at(i), server.model.tokenizer.size(), server.model.context);
  }
  return generation;
}

void present(const Request& request, Presenter& presenter) {
  for (size_t i = 0; request.scores_prompt && i < request.prompt.size(); ++i) {
    presenter.add_to_prompt({request.prompt[i], i > 0 ? std::optional(Logprobs()) : std::nullopt});
  }
  ReplyToken step{.token = 'a', .text = {.reasoning = "r", .content = "a"}};
  if (request.logprobs) step.logprobs.emplace();
  if (!request.format.tools.empty()) {
    step.text.calls.push_back({0, request.format.tools[0], R"({"input": "a)"});
  }
  presenter.add(step);
  presenter.finish({.prompt_tokens = request.prompt.size(), .completion_tokens = 1});
}

void answer(const Generation& generation) {
  Presenter& presenter = *generation.presenter;
  presenter.open();
  for (size_t i = 0; generation.requests && i < generation.requests->size(); ++i) {
    present(generation.requests->at(i), presenter);
  }
  const std::string whole = presenter.close();
  expect(presenter.streams() || Json::accept(whole), "an answer is JSON");
  const bool has_events = std::string_view(presenter.stream_content_type()) == "text/event-stream";
  std::istringstream output(presenter.take_output());
  for (std::string line; std::getline(output, line);) {
    if (has_events) {
      if (line.starts_with("event: ")) std::getline(output, line);
      expect(line.starts_with("data: ") && output.get() == '\n', "an event has one line of data");
      line.erase(0, line.find(' ') + 1);
    }
    expect(line == "[DONE]" || Json::accept(line), "an event is JSON");
    expect(line.find('\r') == std::string::npos, "an event is one line");
  }
}

}  // namespace

// A byte picks the route.
bool request(std::string_view input) {
  const GenerationReader read = request_readers[take_byte(input) % request_readers.size()];
  Generation generation;
  try {
    generation = read_generation(read, input);
  } catch (const std::exception& error) {
    const ApiError refusal = to_api_error(error);
    expect(refusal.status() / 100 == 4, refusal.what());
    for (const auto word : {openai::error_object, anthropic::error_object, ollama::error_object}) {
      expect(Json::accept(word(refusal)), "a refusal is JSON");
    }
    return false;
  }
  answer(generation);
  return true;
}

}  // namespace bramble::fuzz
