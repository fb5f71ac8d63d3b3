// The way of a request for text, in any API: it is read, queued, and answered from the engine's events.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/generate/queue.h"
#include "server/api/model_choice.h"
#include "server/api/parsed_request.h"
#include "server/api/presenter.h"

namespace bramble {

class Call;
class Service;

struct Generation {
  std::optional<RequestSeries> requests;  // one for each choice; none if the answer needs no text
  std::unique_ptr<Presenter> presenter;
  bool loads_model = false;  // even so
};

const char* to_string(FinishReason reason);

// These two render and tokenize, and throw what to_api_error turns into a 400. What depends on the model's
// sizes is left for the engine to check.
using GenerationReader = Generation (*)(const ParsedRequest&);
using JsonAnswerer = std::string (*)(const ParsedRequest&);

// Whatever can be refused is refused before a stream opens. Errors about the prompt name `prompt_field`.
void answer_with_generation(Call& call, Service& service, const char* prompt_field, GenerationReader read,
                            Shortcut shortcut);
// For a request that needs the model's tokenizer or template, but no place in the queue.
void answer_at_once(Call& call, Service& service, JsonAnswerer answer, std::optional<ModelKind> kind);

}  // namespace bramble
