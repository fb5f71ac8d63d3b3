// From the fields of Anthropic's Messages API to a chat.
#pragma once

#include "server/api/chat/chat.h"

namespace bramble::anthropic {

// Throws ApiError.
Chat read_chat(const ParsedRequest& parsed);

}  // namespace bramble::anthropic
