#include "server/api/openai/messages.h"

#include <fmt/format.h>

#include "server/api/api_error.h"
#include "server/api/chat/messages.h"
#include "server/api/openai/tool_fields.h"
#include "server/http/quote.h"

namespace bramble::openai {
namespace {

std::string read_role(const Field& field) {
  if (field.string() == "function") {
    throw unsupported(field.name(), "the role \"function\", which \"tool\" replaced,");
  }
  field.one_of({"system", "developer", "user", "assistant", "tool"});
  return field.string() == "developer" ? "system" : field.string();
}

std::string read_part(const Field& part, bool is_result) {
  const std::string type = part["type"].string();
  if (type == "text" || type.ends_with("_text")) return part["text"].string();
  if (type == "refusal") return part["refusal"].string();
  if (!is_result) {
    throw unsupported(part["type"].name(), fmt::format("content of type {}", quote_briefly(type)));
  }
  return left_out(type.find("image") == std::string::npos ? "A file" : "An image");
}

// Templates expect one string, so parts become lines.
std::string read_content(const Field& content, bool is_result = false) {
  if (!content) return "";
  if (content.json().is_string()) return content.string();
  if (!content.json().is_array()) content.must_be("a string or an array of text parts");
  std::string text;
  const char* separator = "";
  for (const Field& part : content.items()) {
    text.append(std::exchange(separator, "\n")).append(read_part(part, is_result));
  }
  return text;
}

Json read_tool_call(const Field& id, const Field& call, bool is_custom, JsonParser& parser) {
  return tool_call(
      id.string_or(""), function_name(call),
      is_custom ? custom_arguments(call["input"].string()) : read_arguments(call["arguments"], parser));
}

void read_assistant_fields(const Field& message, JsonParser& parser, Json& result) {
  for (const char* key : {"function_call", "audio"}) {
    if (const Field field = message[key]) throw unsupported(field.name(), field.name());
  }
  if (const Field refusal = message["refusal"]; refusal && !has_content(result)) {
    if (!message["content"] || refusal.json().is_string()) result["content"] = refusal.string();
  }
  for (const char* key : {"reasoning", "reasoning_content"}) {
    // An empty field does not replace the other one's text.
    if (message[key] && (!message[key].string().empty() || !result.contains("reasoning_content"))) {
      result["reasoning_content"] = message[key].string();
    }
  }
  for (const Field& call : message["tool_calls"].items_or_none()) {
    const std::string type = call["type"].string_or("function");
    if (type != "function" && type != "custom") {
      throw unsupported(call["type"].name(), fmt::format("a call of type {}", quote_briefly(type)));
    }
    result["tool_calls"].push_back(read_tool_call(call["id"], call[type], type == "custom", parser));
  }
}

Json read_message(const Field& message, JsonParser& parser) {
  const std::string role = read_role(message["role"]);
  if (role == "user") message["content"].json();
  Json result = text_message(role, read_content(message["content"], role == "tool"));
  for (const char* key : {"name", "tool_call_id"}) {
    if (message[key]) result[key] = message[key].string();
  }
  if (role == "assistant") read_assistant_fields(message, parser, result);
  return result;
}

// The summary stands in for content that is absent or empty. Beside content, a malformed one is no error.
std::string read_reasoning_item(const Field& item) {
  if (std::string text = read_content(item["content"]); !text.empty()) return text;
  try {
    return read_content(item["summary"]);
  } catch (const ApiError&) {
    if (!item["content"]) throw;
    return "";
  }
}

// The Responses API lists a turn's reasoning, text and calls as items of their own, in that order.
void add_input_item(const Field& item, JsonParser& parser, Json& messages) {
  const auto in_turn = [&] { return !messages.empty() && has_role(messages.back(), "assistant"); };
  const auto new_turn = [&] { messages.push_back(text_message("assistant")); };
  const std::string type = item["type"].string_or("message");
  if (type == "message") {
    Json message = read_message(item, parser);
    if (has_role(message, "assistant") && in_turn() && !has_content(messages.back())) {
      messages.back()["content"] = std::move(message["content"]);
    } else {
      messages.push_back(std::move(message));
    }
  } else if (type == "reasoning") {
    new_turn();
    messages.back()["reasoning_content"] = read_reasoning_item(item);
  } else if (type == "function_call" || type == "custom_tool_call") {
    if (!in_turn()) new_turn();
    messages.back()["tool_calls"].push_back(
        read_tool_call(item["call_id"], item, type != "function_call", parser));
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.push_back(tool_result(item["call_id"].string(), read_content(item["output"], true)));
  } else {
    throw unsupported(item["type"].name(), fmt::format("an item of type {}", quote_briefly(type)));
  }
}

}  // namespace

Chat read_messages(const ParsedRequest& parsed) {
  const Field messages = parsed.body["messages"];
  Chat chat;
  for (const Field& message : messages.items(max_messages)) {
    chat.messages.push_back(read_message(message, parsed.parser));
  }
  if (chat.messages.empty()) messages.must_be("an array of at least one message");
  return chat;
}

Chat read_input_items(const ParsedRequest& parsed) {
  Chat chat{.is_unfinished = false};
  Json& messages = chat.messages;
  if (const Field instructions = parsed.body["instructions"]) {
    messages.push_back(text_message("system", instructions.string()));
  }
  const Field input = parsed.body["input"];
  if (input.json().is_string()) {
    messages.push_back(text_message("user", input.string()));
  } else {
    for (const Field& item : input.items(max_messages)) {
      add_input_item(item, parsed.parser, messages);
      const std::string status = item["status"].string_or("");
      chat.is_unfinished = status == "incomplete" || status == "in_progress";
    }
  }
  if (messages.empty()) input.must_be("a string, or an array of at least one item");
  return chat;
}

}  // namespace bramble::openai
