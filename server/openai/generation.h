// The three ways to ask for text: what each body asks the engine for, and how its answer is to look.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/generate/request.h"
#include "engine/text/tokenizer.h"
#include "server/openai/presenter.h"

namespace bramble {

class ChatFormat;

struct ServedModel {
  std::string name;
  Tokenizer tokenizer;
  size_t vocab_size = 0;
  size_t context = 0;
  SamplingSettings sampling;  // the defaults
};

struct Generation {
  std::vector<Request> requests;  // one for each choice
  std::unique_ptr<Presenter> presenter;
};

// Each parses, validates, renders and tokenizes a body. They throw what to_api_error turns into a 400.
Generation read_chat_completion(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_response(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_completion(std::string_view text, const ServedModel& model);

}  // namespace bramble
