#include "server/openai/conversation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "server/openai/api_error.h"

namespace bramble {
namespace {

std::string read_role(const Field& field) {
  const std::string& role = field.string();
  if (role == "developer") return "system";
  if (role == "function") throw unsupported(field.name(), "the role \"function\", which \"tool\" replaced,");
  if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
    field.must_be("system, developer, user, assistant or tool");
  }
  return role;
}

// Templates expect one string, so text parts become lines.
std::string read_content(const Field& content) {
  if (content.json().is_string()) return content.string();
  if (!content.json().is_array()) content.must_be("a string or an array of text parts");
  std::string text;
  const char* separator = "";
  for (const Field& part : content.items()) {
    const std::string type = part["type"].string();
    if (type != "text") {
      throw unsupported(part["type"].name(), fmt::format("content of type {}", quote_briefly(type)));
    }
    text.append(separator).append(part["text"].string());
    separator = "\n";
  }
  return text;
}

void require_function(const Field& tool) {
  if (const Field type = tool["type"]; type && type.string() != "function") {
    throw unsupported(type.name(), fmt::format("a tool of type {}", quote_briefly(type.string())));
  }
  tool["function"]["name"].string();
}

// Templates expect an object, and would encode a string twice. Text that is not JSON, which a model may well
// have written, stays as it is.
Json read_arguments(const Field& arguments) {
  if (!arguments) return Json::object();
  if (arguments.json().is_object()) return arguments.json();
  const std::string& text = arguments.string();
  if (text.empty()) return Json::object();
  try {
    return parse_json(text, arguments.name());
  } catch (const ApiError&) {
    return text;
  }
}

Json read_tool_call(const Field& call) {
  require_function(call);
  Json result = Json::object();
  if (call["id"]) result["id"] = call["id"].string();
  result["type"] = "function";
  result["function"] = {{"name", call["function"]["name"].string()},
                        {"arguments", read_arguments(call["function"]["arguments"])}};
  return result;
}

void read_assistant_fields(const Field& message, Json& result) {
  for (const char* key : {"function_call", "audio"}) {
    if (const Field field = message[key]) throw unsupported(field.name(), field.name());
  }
  for (const char* key : {"reasoning", "reasoning_content"}) {
    if (message[key]) result["reasoning_content"] = message[key].string();
  }
  if (const Field calls = message["tool_calls"]) {
    for (const Field& call : calls.items()) result["tool_calls"].push_back(read_tool_call(call));
  }
}

Json read_message(const Field& message) {
  const std::string role = read_role(message["role"]);
  const Field content = message["content"];
  Json result{{"role", role}, {"content", role == "assistant" && !content ? "" : read_content(content)}};
  for (const char* key : {"name", "tool_call_id"}) {
    if (message[key]) result[key] = message[key].string();
  }
  if (role == "assistant") read_assistant_fields(message, result);
  return result;
}

Json read_messages(const Field& messages) {
  Json result = Json::array();
  for (const Field& message : messages.items()) result.push_back(read_message(message));
  if (result.empty()) messages.must_be("an array of at least one message");
  return result;
}

// Null for none: many templates only ask whether tools are defined.
Json read_tools(const Field& tools) {
  if (!tools) return nullptr;
  for (const Field& tool : tools.items()) require_function(tool);
  return tools.json().empty() ? Json() : tools.json();
}

Json read_variables(const Field& body) {
  Json variables = Json::object();
  if (const Field effort = body["reasoning_effort"]) {
    constexpr std::array<std::string_view, 6> levels{"none", "minimal", "low", "medium", "high", "xhigh"};
    if (std::ranges::find(levels, effort.string()) == levels.end()) {
      effort.must_be("none, minimal, low, medium, high or xhigh");
    }
    variables = {{"enable_thinking", effort.string() != "none"}, {"reasoning_effort", effort.string()}};
  }
  if (const Field given = body["chat_template_kwargs"]) variables.update(given.object());
  return variables;
}

}  // namespace

MarkedText render_conversation(const Field& body, const ChatTemplate& chat_template) {
  const Json messages = read_messages(body["messages"]);
  const Json tools = read_tools(body["tools"]);
  const Json variables = read_variables(body);
  return chat_template.render(messages, tools, variables, body["add_generation_prompt"].boolean_or(true));
}

}  // namespace bramble
