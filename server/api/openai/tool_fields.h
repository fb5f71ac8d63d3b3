// tools, tool_choice and parallel_tool_calls, in the form of chat completions or of responses.
//
// Models know only functions. So a tool in a namespace is given a longer name, and a custom tool, whose input
// is free text, becomes a function of one string.
#pragma once

#include <map>
#include <string>

#include "server/api/chat/tools.h"

namespace bramble::openai {

// How a call of a tool is told to the client.
struct CallForm {
  std::string name;
  std::string name_space;  // may be empty
  bool is_custom = false;
};

// By the names that the model knows.
using CallForms = std::map<std::string, CallForm>;

// Both throw ApiError.
ToolSet read_tool_fields(const Field& body, CallForms& forms);
// What the model calls the tool that a call or a choice names.
std::string function_name(const Field& reference);

Json custom_arguments(const std::string& input);
// From those arguments as the model wrote them, even if they were cut short.
std::string custom_input(const std::string& arguments);

}  // namespace bramble::openai
