#include "server/api/openai/messages.h"

#include <fmt/format.h>

#include "server/api/api_error.h"
#include "server/http/quote.h"

namespace bramble {
namespace {

std::string read_role(const Field& field) {
  if (field.string() == "function") {
    throw unsupported(field.name(), "the role \"function\", which \"tool\" replaced,");
  }
  field.one_of({"system", "developer", "user", "assistant", "tool"});
  return field.string() == "developer" ? "system" : field.string();
}

// Templates expect one string, so text parts become lines.
std::string read_content(const Field& content) {
  if (!content) return "";
  if (content.json().is_string()) return content.string();
  if (!content.json().is_array()) content.must_be("a string or an array of text parts");
  std::string text;
  const char* separator = "";
  for (const Field& part : content.items()) {
    const std::string type = part["type"].string();
    if (type != "text" && !type.ends_with("_text") && type != "refusal") {
      throw unsupported(part["type"].name(), fmt::format("content of type {}", quote_briefly(type)));
    }
    text.append(separator).append(part[type == "refusal" ? "refusal" : "text"].string());
    separator = "\n";
  }
  return text;
}

// Templates expect an object, and would encode a string twice. Text that is not JSON, which a model may well
// have written, stays as it is.
Json read_arguments(const Field& arguments, JsonParser& parser) {
  if (!arguments) return Json::object();
  if (arguments.json().is_object()) return arguments.json();
  const std::string& text = arguments.string();
  if (text.empty()) return Json::object();
  return parser.parse_or_keep(text, arguments.name());
}

Json read_tool_call(const Field& id, const Field& function, JsonParser& parser) {
  return {
      {"id", id ? id.string() : ""},
      {"type", "function"},
      {"function",
       {{"name", function["name"].string()}, {"arguments", read_arguments(function["arguments"], parser)}}}};
}

void read_assistant_fields(const Field& message, JsonParser& parser, Json& result) {
  for (const char* key : {"function_call", "audio"}) {
    if (const Field field = message[key]) throw unsupported(field.name(), field.name());
  }
  if (message["refusal"] && !message["content"]) result["content"] = message["refusal"].string();
  for (const char* key : {"reasoning", "reasoning_content"}) {
    if (message[key]) result["reasoning_content"] = message[key].string();
  }
  if (!message["tool_calls"]) return;
  for (const Field& call : message["tool_calls"].items()) {
    if (const Field type = call["type"]; type && type.string() != "function") {
      throw unsupported(type.name(), fmt::format("a call of type {}", quote_briefly(type.string())));
    }
    result["tool_calls"].push_back(read_tool_call(call["id"], call["function"], parser));
  }
}

Json read_message(const Field& message, JsonParser& parser) {
  const std::string role = read_role(message["role"]);
  if (role == "user") message["content"].json();
  Json result{{"role", role}, {"content", read_content(message["content"])}};
  for (const char* key : {"name", "tool_call_id"}) {
    if (message[key]) result[key] = message[key].string();
  }
  if (role == "assistant") read_assistant_fields(message, parser, result);
  return result;
}

// The Responses API lists a turn's reasoning, text and calls as items of their own, in that order.
void add_input_item(const Field& item, JsonParser& parser, Json& messages) {
  const auto in_turn = [&] { return !messages.empty() && messages.back()["role"] == "assistant"; };
  const auto new_turn = [&] { messages.push_back({{"role", "assistant"}, {"content", ""}}); };
  const std::string type = item["type"] ? item["type"].string() : "message";
  if (type == "message") {
    Json message = read_message(item, parser);
    if (message["role"] == "assistant" && in_turn() && !has_content(messages.back())) {
      messages.back()["content"] = std::move(message["content"]);
    } else {
      messages.push_back(std::move(message));
    }
  } else if (type == "reasoning") {
    new_turn();
    messages.back()["reasoning_content"] = read_content(item[item["content"] ? "content" : "summary"]);
  } else if (type == "function_call") {
    if (!in_turn()) new_turn();
    messages.back()["tool_calls"].push_back(read_tool_call(item["call_id"], item, parser));
  } else if (type == "function_call_output") {
    messages.push_back({{"role", "tool"},
                        {"content", read_content(item["output"])},
                        {"tool_call_id", item["call_id"].string()}});
  } else {
    throw unsupported(item["type"].name(), fmt::format("an item of type {}", quote_briefly(type)));
  }
}

}  // namespace

bool has_content(const Json& message) {
  return !message["content"].get_ref<const std::string&>().empty();
}

History read_messages(const Field& messages, JsonParser& parser) {
  Json result = Json::array();
  for (const Field& message : messages.items(max_messages)) result.push_back(read_message(message, parser));
  if (result.empty()) messages.must_be("an array of at least one message");
  return {.messages = std::move(result), .is_unfinished = true};
}

History read_input_items(const Field& body, JsonParser& parser) {
  History history;
  Json& messages = history.messages;
  if (const Field instructions = body["instructions"]) {
    messages.push_back({{"role", "system"}, {"content", instructions.string()}});
  }
  const Field input = body["input"];
  if (input.json().is_string()) {
    messages.push_back({{"role", "user"}, {"content", input.string()}});
  } else {
    for (const Field& item : input.items(max_messages)) {
      add_input_item(item, parser, messages);
      const Field status = item["status"];
      history.is_unfinished = status && (status.string() == "incomplete" || status.string() == "in_progress");
    }
  }
  if (messages.empty()) input.must_be("a string, or an array of at least one item");
  return history;
}

}  // namespace bramble
