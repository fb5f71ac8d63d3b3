// What a chat says of its replies and failures.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "server/commands/chat/chat_api.h"

namespace bramble {

// Such as "52 tokens, 11.3 tokens/s, context 310 of 4096"; empty if the server gave no figures.
std::string figures_of(const ReplySummary& summary, size_t context);

enum class Cut { none, by_max_tokens, by_context };
Cut cut_of(const ReplySummary& summary, std::optional<size_t> max_tokens);

// The cause, and any remedy that lies in the settings.
std::string explain_failure(const std::exception& error, bool has_api_key);

bool is_context_full(const std::exception& error);

}  // namespace bramble
