// A chat's messages, from the form of chat completions or of responses.
#pragma once

#include "server/api/chat/chat.h"

namespace bramble::openai {

// Both throw ApiError, and leave the chat's other members as they are by default.
Chat read_messages(const ParsedRequest& parsed);
// The Responses API's `instructions` and `input`.
Chat read_input_items(const ParsedRequest& parsed);

}  // namespace bramble::openai
