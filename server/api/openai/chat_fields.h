// The fields around a chat's messages, in the form of chat completions or of responses.
#pragma once

#include "server/api/chat/chat.h"
#include "server/api/openai/tool_fields.h"

namespace bramble::openai {

// Adds them to a chat that has its messages. Throws ApiError.
void read_chat_fields(const Field& body, Chat& chat, CallForms& forms);

}  // namespace bramble::openai
