// OpenAI's three ways to ask for text: what each body asks the engine for, and how its answer is to look.
#pragma once

#include <string_view>

#include "server/api/generation.h"

namespace bramble {

class ChatFormat;

// Each does as a GenerationReader must.
Generation read_chat_completion(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_response(std::string_view text, const ServedModel& model, const ChatFormat& format);
Generation read_completion(std::string_view text, const ServedModel& model);

}  // namespace bramble
