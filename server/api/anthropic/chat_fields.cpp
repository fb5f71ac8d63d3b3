#include "server/api/anthropic/chat_fields.h"

#include <fmt/format.h>

#include "server/api/api_error.h"
#include "server/api/chat/messages.h"
#include "server/http/quote.h"

namespace bramble::anthropic {
namespace {

std::string read_text(const Field& content, bool is_result = false);

std::string titled(const Field& block, const std::string& text) {
  std::string whole = block["title"].string_or("");
  add_paragraph(whole, block["context"].string_or(""));
  add_paragraph(whole, text);
  return whole;
}

std::string read_text_block(const Field& block, bool is_result) {
  const std::string type = block["type"].string();
  if (type == "text") return block["text"].string();
  if (type == "search_result") return titled(block, read_text(block["content"], is_result));
  // The model is shown all tools from the start, deferred or not.
  if (type == "tool_reference") return fmt::format("You can call {}.", block["tool_name"].string());
  if (type == "tool_addition" && block["tool"]["name"]) {
    return fmt::format("You can call {}.", block["tool"]["name"].string());
  }
  if (type == "tool_removal" && block["tool"]["name"]) {
    return fmt::format("Do not call {} any more.", block["tool"]["name"].string());
  }
  const std::string source = type == "document" ? block["source"]["type"].string() : "";
  if (source == "text") return titled(block, block["source"]["data"].string());
  if (source == "content") return titled(block, read_text(block["source"]["content"], is_result));
  if (is_result) return left_out(type == "image" ? "An image" : "A file");
  throw unsupported(block["type"].name(), source.empty()
                                              ? fmt::format("a block of type {}", quote_briefly(type))
                                              : "a document that is not text");
}

// A string, or blocks, or absent.
std::string read_text(const Field& content, bool is_result) {
  if (content && content.json().is_string()) return content.string();
  std::string text;
  for (const Field& block : content.items_or_none()) add_paragraph(text, read_text_block(block, is_result));
  return text;
}

// Claude Code begins with a line for billing. It differs between requests, so no prefix would ever be cached.
std::string read_system(const Field& system) {
  std::string text = read_text(system);
  if (text.starts_with("x-anthropic-billing-header:")) {
    text.erase(0, text.find_first_not_of('\n', text.find('\n')));
  }
  return text;
}

Json read_tool_result(const Field& block) {
  const char* preface = block["is_error"].boolean_or(false) ? "The call failed: " : "";
  return tool_result(block["tool_use_id"].string(), preface + read_text(block["content"], true));
}

// Results are blocks of a user's message, and become messages of their own before it.
void add_blocks(const Field& content, Json message, JsonParser& parser, Json& messages) {
  const bool is_assistant = has_role(message, "assistant");
  const size_t count_before = messages.size();
  std::string text, reasoning;
  for (const Field& block : content.items()) {
    const std::string type = block["type"].string();
    if (type == "tool_result" && !is_assistant) {
      messages.push_back(read_tool_result(block));
    } else if (type == "tool_use" && is_assistant) {
      message["tool_calls"].push_back(
          tool_call(block["id"].string(), block["name"].string(), read_arguments(block["input"], parser)));
    } else if (type == "thinking") {
      add_paragraph(reasoning, block["thinking"].string());
    } else if (type != "redacted_thinking") {
      add_paragraph(text, read_text_block(block, false));
    }
  }
  if (text.empty() && messages.size() > count_before) return;
  message["content"] = std::move(text);
  if (!reasoning.empty()) message["reasoning_content"] = std::move(reasoning);
  messages.push_back(std::move(message));
}

ToolSet read_tools(const Field& body) {
  ToolSet tools;
  for (const Field& tool : body["tools"].items_or_none(max_tools)) {
    if (const std::string type = tool["type"].string_or("custom"); type != "custom") {
      throw unsupported(tool["type"].name(), fmt::format("a tool of type {}", quote_briefly(type)));
    }
    tools.add(read_tool(tool, "input_schema"), tool["name"]);
  }
  const Field choice = body["tool_choice"];
  if (!choice) return tools;
  choice["type"].one_of({"auto", "any", "tool", "none"});
  const std::string type = choice["type"].string();
  if (type == "none") return {};
  tools.must_call = type == "any";
  tools.parallel = !choice["disable_parallel_tool_use"].boolean_or(false);
  if (type == "tool") tools.require(choice["name"].string(), choice["name"]);
  tools.check_choice(choice);
  return tools;
}

}  // namespace

Chat read_chat(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  for (const char* key : {"mcp_servers", "container"}) {
    if (body[key] && !body[key].json().empty()) throw unsupported(key, fmt::format("the field {}", key));
  }
  Chat chat{.tools = read_tools(body), .reasoning = read_reasoning_fields(body)};
  if (std::string system = read_system(body["system"]); !system.empty()) {
    chat.messages.push_back(text_message("system", std::move(system)));
  }
  const std::vector<Field> messages = body["messages"].items(max_messages);
  if (messages.empty()) body["messages"].must_be("an array of at least one message");
  for (const Field& message : messages) {
    message["role"].one_of({"user", "assistant", "system"});
    const std::string role = message["role"].string();
    if (const Field content = message["content"]; content.json().is_string()) {
      chat.messages.push_back(text_message(role, content.string()));
    } else {
      add_blocks(content, text_message(role), parsed.parser, chat.messages);
    }
  }
  const Field format =
      body["output_config"]["format"] ? body["output_config"]["format"] : body["output_format"];
  if (format) {
    format["type"].one_of({"json_schema"});
    format["schema"].json();
    // This API has no switch for it: a reply always fits its schema.
    chat.format = {.field = format, .schema = format["schema"], .is_strict = true};
  }
  // In this API a model thinks only if it is asked to.
  const std::string& effort = parsed.defaults.reasoning_effort;
  if (!body["thinking"] && (effort.empty() || effort == "none")) chat.reasoning = {.is_enabled = false};
  return chat;
}

}  // namespace bramble::anthropic
