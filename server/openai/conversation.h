// The part of a request that the chat template turns into a prompt.
#pragma once

#include "engine/text/chat_template.h"
#include "server/openai/field.h"

namespace bramble {

// Reads messages, tools, reasoning_effort, chat_template_kwargs and add_generation_prompt, and renders them.
// Throws ApiError or TemplateError.
MarkedText render_conversation(const Field& body, const ChatTemplate& chat_template);

}  // namespace bramble
