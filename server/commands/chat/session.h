// A chat with a person at a terminal: the prompt, the slash commands and the replies.
#pragma once

#include <stop_token>

#include "server/commands/chat/chat_api.h"

namespace bramble {

struct Settings;

// Returns when the user leaves, or a stop is requested. Call it within run_interruptible.
void converse(ChatApi& api, const Settings& settings, const std::stop_token& stop);

}  // namespace bramble
