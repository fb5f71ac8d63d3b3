// Lets a chat go on that has outgrown the context.
#pragma once

#include <functional>
#include <optional>

#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/json_text.h"

namespace bramble {

// The tokens that a prompt may take, so that the reply has room too.
size_t prompt_room(size_t context, std::optional<size_t> max_tokens);

// In tokens.
struct PromptMeasure {
  const Tokenizer& tokenizer;
  std::function<size_t(Json messages)> prompt_size;
  std::function<size_t()> preamble_size;  // of the system prompt and the tools
};

// Drops the oldest turns until the reply has its room in what the preamble leaves of the context, and returns
// the number of messages dropped. System messages stay, and so does the last question. If its own turn is too
// long, that loses its oldest calls with their results. What is left may still be too long.
//
// Each cut makes the server read the whole prompt again, so they lie about half the room apart. They are
// counted from the chat's start, so that later requests find the same ones.
size_t drop_oldest_turns(Json& messages, size_t context, std::optional<size_t> max_tokens,
                         const PromptMeasure& measure);

}  // namespace bramble
