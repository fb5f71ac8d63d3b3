// Parts of a history in the form of Conversation::messages, for the APIs to translate into.
#pragma once

#include <string>
#include <string_view>

#include "engine/text/chat/conversation.h"
#include "server/api/field.h"

namespace bramble {

Json tool_result(const std::string& call_id, std::string content);
// For an assistant's tool_calls.
Json tool_call(const std::string& id, const std::string& name, Json arguments);

// A call's arguments, as an object or as its text, or absent. Throws ApiError.
Json read_arguments(const Field& arguments, JsonParser& parser);

// Stands for an image or a file in a tool's result. Refusing it would fail every later turn too.
std::string left_out(std::string_view what);

bool has_content(const Json& message);

}  // namespace bramble
