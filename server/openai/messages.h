// A conversation's messages, from the form of either API into that of Conversation::messages.
#pragma once

#include "server/openai/field.h"

namespace bramble {

constexpr size_t max_messages = 10000;

// Both throw ApiError.
Json read_messages(const Field& messages);
// The Responses API's `instructions` and `input`.
Json read_input_items(const Field& body);

}  // namespace bramble
