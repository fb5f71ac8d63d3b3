// The way of a request for text, in any API: it is read, queued, and answered from the engine's events.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/generate/queue.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/presenter.h"

namespace bramble {

class Call;
class Engine;
class Service;

struct ServedModel {
  std::string name;
  Tokenizer tokenizer;
  SamplingSettings sampling;       // the defaults
  bool takes_checkpoints = false;  // so that it has a use for a request's landmarks
};

struct Generation {
  RequestSeries requests;  // one for each choice
  std::unique_ptr<Presenter> presenter;
};

const char* to_string(FinishReason reason);

// Parses, renders and tokenizes a body, and throws what to_api_error turns into a 400. What depends on the
// model's sizes is left for the engine to check.
using GenerationReader = Generation (*)(std::string_view body, const ServedModel&, const Engine&);

// Whatever can be refused is refused before a stream opens. Errors about the prompt name `prompt_field`.
void answer_with_generation(Call& call, Service& service, const char* prompt_field, GenerationReader read);

}  // namespace bramble
