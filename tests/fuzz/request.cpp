#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/text/chat/chat_format.h"
#include "server/api/api_error.h"
#include "server/api/json_text.h"
#include "server/api/openai/openai_presenter.h"
#include "server/api/openai/requests.h"
#include "tests/fuzz/targets.h"
#include "tests/generate/byte_vocabulary.h"

namespace bramble::fuzz {
namespace {

Generation read_generation(unsigned route, std::string_view body) {
  static const Vocabulary vocabulary = byte_vocabulary();
  static const ServedModel model{"fuzz", Tokenizer(vocabulary)};
  static const ChatFormat format(
      ChatTemplate(
          "{# </think> #}{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
          "{% if add_generation_prompt %}<|start|>assistant:{% endif %}",
          vocabulary),
      vocabulary);
  Generation generation = route == 0   ? read_chat_completion(body, model, format)
                          : route == 1 ? read_response(body, model, format)
                                       : read_completion(body, model);
  for (size_t i = 0; i < generation.requests.size(); ++i) {
    validate(generation.requests.at(i), vocabulary.tokens.size(), 4096);
  }
  return generation;
}

void answer(const Generation& generation) {
  Presenter& presenter = *generation.presenter;
  presenter.open();
  for (size_t i = 0; i < generation.requests.size(); ++i) {
    const Request request = generation.requests.at(i);
    ReplyToken step{.token = 'a', .text = {.content = "a"}};
    if (request.logprobs) step.logprobs.emplace();
    presenter.add(step);
    presenter.finish({.prompt_tokens = request.prompt.size(), .completion_tokens = 1});
  }
  const std::string whole = presenter.close();
  expect(presenter.streams() || Json::accept(whole), "an answer is JSON");
  std::istringstream output(presenter.take_output());
  for (std::string line; std::getline(output, line);) {
    if (line.starts_with("event: ")) std::getline(output, line);
    expect(line.starts_with("data: "), "an event has data");
    const std::string data = line.substr(line.find(' ') + 1);
    expect(data == "[DONE]" || Json::accept(data), "an event is JSON");
    expect(data.find('\r') == std::string::npos && output.get() == '\n', "an event is one line");
  }
}

}  // namespace

// A byte picks the route.
bool request(std::string_view input) {
  const unsigned route = take_byte(input) % 3;
  Generation generation;
  try {
    generation = read_generation(route, input);
  } catch (const std::exception& error) {
    const ApiError refusal = to_api_error(error);
    expect(refusal.status() / 100 == 4, refusal.what());
    expect(Json::accept(openai_error_object(refusal)), "a refusal is JSON");
    return false;
  }
  answer(generation);
  return true;
}

}  // namespace bramble::fuzz
