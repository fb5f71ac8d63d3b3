// The body of POST /v1/chat/completions.
#pragma once

#include <string_view>

#include "engine/generate/request.h"
#include "engine/text/chat_template.h"
#include "engine/text/tokenizer.h"

namespace bramble {

struct ChatRequest {
  Request request;
  bool stream = false;
  bool include_usage = false;
};

// Parses, validates, renders and tokenizes. Throws what to_api_error turns into a 400.
ChatRequest read_chat_request(std::string_view text, const ChatTemplate& chat_template,
                              const Tokenizer& tokenizer);

}  // namespace bramble
