#include "server/api/openai/chat_fields.h"

namespace bramble::openai {
namespace {

std::optional<JsonFormat> read_json_format(const Field& field) {
  const size_t type = field ? field["type"].one_of({"text", "json_object", "json_schema"}) : 0;
  if (type == 0) return std::nullopt;
  // llama-server takes a schema beside json_object too.
  const Field details = field.inner("json_schema");
  if (type == 2) details["schema"].json();
  if (!details["schema"]) return JsonFormat{field};
  return JsonFormat{field, details["schema"], details["description"].string_or(""),
                    details["strict"].boolean_or(false)};
}

}  // namespace

void read_chat_fields(const Field& body, Chat& chat, CallForms& forms) {
  chat.tools = read_tool_fields(body, forms);
  chat.format = read_json_format(body["response_format"] ? body["response_format"] : body["text"]["format"]);
  chat.reasoning = read_reasoning_fields(body);
  if (const Field variables = body["chat_template_kwargs"]) chat.variables = variables.object();
  chat.add_generation_prompt = body["add_generation_prompt"].optional_boolean();
  chat.continue_final_message = body["continue_final_message"].optional_boolean();
  // Any other value means "disabled", since clients may count on its being accepted.
  if (const Field truncation = body["truncation"]) chat.may_truncate = truncation.json() == "auto";
}

}  // namespace bramble::openai
