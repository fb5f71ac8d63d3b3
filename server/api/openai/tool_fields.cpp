#include "server/api/openai/tool_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "server/api/api_error.h"
#include "server/http/quote.h"

namespace bramble {
namespace {

constexpr size_t max_tool_name_bytes = 128;

using Functions = std::map<std::string, Field>;

Field function_of(const Field& tool) {
  if (const Field type = tool["type"]; type && type.string() != "function") {
    throw unsupported(type.name(), fmt::format("a tool of type {}", quote_briefly(type.string())));
  }
  return tool.inner("function");
}

// A name stands in the reply's JSON as it is.
const std::string& read_tool_name(const Field& field) {
  const std::string& name = field.string();
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  if (name.empty() || name.size() > max_tool_name_bytes || std::ranges::any_of(name, needs_escape)) {
    field.must_be(
        fmt::format("1 to {} bytes without quotes, backslashes or control characters", max_tool_name_bytes));
  }
  return name;
}

Json shown_tool(const Field& tool) {
  if (tool["function"]) return {{"type", "function"}, {"function", tool["function"].object()}};
  Json function = Json::object();
  for (const char* key : {"name", "description", "parameters"}) {
    if (tool[key]) function[key] = tool[key].json();
  }
  return {{"type", "function"}, {"function", std::move(function)}};
}

Field find_function(const Field& reference, const Functions& functions) {
  const Field name = function_of(reference)["name"];
  const auto found = functions.find(name.string());
  if (found == functions.end()) name.must_be("the name of one of the tools");
  return found->second;
}

void apply_tool_choice(const Field& choice, const Functions& functions, ToolFields& tools) {
  if (choice.json().is_string()) {
    choice.one_of({"none", "auto", "required"});
    tools.must_call = choice.string() == "required";
    // A model that is shown tools will call them.
    if (choice.string() == "none") tools = {};
  } else if (choice["type"].string() == "allowed_tools") {
    const Field allowed = choice.inner("allowed_tools");
    tools.must_call = allowed["mode"].one_of({"auto", "required"}) == 1;
    tools.callable.clear();
    for (const Field& tool : allowed["tools"].items(max_tools)) {
      Field function = find_function(tool, functions);
      if (std::ranges::count(tools.callable, function.name(), &Field::name) > 0) continue;
      tools.callable.push_back(std::move(function));
    }
  } else {
    tools.callable = {find_function(choice, functions)};
    tools.must_call = true;
    tools.parallel = false;
  }
  if (tools.must_call && tools.callable.empty()) choice.must_be("none or auto when there is no tool to call");
}

}  // namespace

ToolFields read_tool_fields(const Field& body) {
  ToolFields tools{.parallel = body["parallel_tool_calls"].boolean_or(true)};
  Functions functions;
  for (const Field& tool : body["tools"] ? body["tools"].items(max_tools) : std::vector<Field>()) {
    const Field function = function_of(tool);
    if (!functions.emplace(read_tool_name(function["name"]), function).second) {
      function["name"].must_be("different from the other tools' names");
    }
    tools.callable.push_back(function);
    tools.shown.push_back(shown_tool(tool));
  }
  if (const Field choice = body["tool_choice"]) apply_tool_choice(choice, functions, tools);
  return tools;
}

}  // namespace bramble
