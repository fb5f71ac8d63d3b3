// From a chat's messages and the fields around them, in the form of either API, to what the engine is asked.
#pragma once

#include "server/api/field.h"
#include "server/api/openai/messages.h"
#include "server/api/openai/requests.h"

namespace bramble {

// Both throw what to_api_error turns into a 400.

// Leaves out the logprobs.
Request read_chat_request(const Field& body, History history, const ServedModel& model,
                          const ChatFormat& format);
// The text of that request's prompt.
std::string read_chat_prompt(const Field& body, History history, const ChatFormat& format);

}  // namespace bramble
