// A conversation's messages, from the form of either API into that of Conversation::messages.
#pragma once

#include <nlohmann/json.hpp>

#include "server/api/field.h"

namespace bramble {

constexpr size_t max_messages = 10000;

struct History {
  Json messages = Json::array();
  bool is_unfinished = false;  // a last message of the assistant's is meant to be continued
};

// For one of a history's messages.
bool has_content(const Json& message);

// Both throw ApiError. The parser is the one that read the body.
History read_messages(const Field& messages, JsonParser& parser);
// The Responses API's `instructions` and `input`.
History read_input_items(const Field& body, JsonParser& parser);

}  // namespace bramble
