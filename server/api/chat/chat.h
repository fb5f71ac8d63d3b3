// A request for the next turn of a chat. Each API translates its own form into this one.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "server/api/chat/reasoning_fields.h"
#include "server/api/chat/tools.h"
#include "server/api/parsed_request.h"

namespace bramble {

constexpr size_t max_messages = 10000;

// Asks for JSON as the content. The fields point into the request's body.
struct JsonFormat {
  Field field;
  std::optional<Field> schema;  // none: any object
  std::string description;
  bool is_strict = false;
};

struct Chat {
  Json messages = Json::array();  // as Conversation::messages; at least one
  // A last message of the assistant's is continued if it is unfinished, unless one of the two optional fields
  // says otherwise.
  bool is_unfinished = true;
  std::optional<bool> add_generation_prompt;
  std::optional<bool> continue_final_message;
  ToolSet tools;
  std::optional<JsonFormat> format;
  ReasoningFields reasoning;
  Json variables = Json::object();  // for the template
  bool may_truncate = false;
};

struct PreparedChat {
  Request request;
  std::optional<size_t> dropped_messages;  // if it may truncate
};

// These three throw what to_api_error turns into a 400.

// Gives `request`, which says how to sample, its prompt and its grammar.
PreparedChat prepare_chat(Chat chat, Request request, const ParsedRequest& parsed);
// That prompt, never truncated.
MarkedText chat_prompt(Chat chat, const ParsedRequest& parsed);
// That grammar.
void constrain(const Chat& chat, Request& request);

// With BOS, if the model uses one.
std::vector<Token> prompt_tokens(const MarkedText& prompt, const Tokenizer& tokenizer);

}  // namespace bramble
