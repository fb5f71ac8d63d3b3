// The three ways to ask for text: what each body asks the engine for, and how its answer is to look.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/generate/queue.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/openai/presenter.h"

namespace bramble {

class ChatFormat;

struct ServedModel {
  std::string name;
  Tokenizer tokenizer;
  SamplingSettings sampling;  // the defaults
};

struct Generation {
  RequestSeries requests;  // one for each choice
  std::unique_ptr<Presenter> presenter;
};

// Each parses, renders and tokenizes a body, and throws what to_api_error turns into a 400. What depends on
// the model's sizes is left for the engine to check.
Generation read_chat_completion(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_response(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_completion(std::string_view text, const ServedModel& model);

}  // namespace bramble
