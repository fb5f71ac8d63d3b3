// tools, tool_choice and parallel_tool_calls, in the form of either API.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "server/api/field.h"

namespace bramble {

constexpr size_t max_tools = 512;

struct ToolFields {
  Json shown;                   // for Conversation::tools
  std::vector<Field> callable;  // each has a name, and may have parameters and strict
  bool must_call = false;
  bool parallel = true;
};

// Throws ApiError.
ToolFields read_tool_fields(const Field& body);

}  // namespace bramble
