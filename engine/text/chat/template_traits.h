// What a chat template can take, found by trying it on small conversations.
#pragma once

#include <map>
#include <string>

#include "engine/text/chat/chat_template.h"
#include "engine/text/chat/reply_format.h"

namespace bramble {

// Where a template looks for a past turn's reasoning.
enum class ReasoningField { reasoning_content, thinking, content_chunk };

struct TemplateTraits {
  const Dialect* dialect = &hermes_dialect();
  bool lists_tools = false;
  bool takes_tools = false;  // it lists them, and its calls are the dialect's
  bool writes_calls = true;  // else it expects past calls as content
  ReasoningField reasoning_field = ReasoningField::reasoning_content;
  bool takes_parallel_calls = false;
  bool keeps_system = true;              // a first system message
  bool keeps_system_after_tools = true;  // also when a tool's result comes last
  bool keeps_later_systems = true;       // one amid the turns, beside the first
  bool needs_alternation = false;        // of user and assistant
  bool needs_empty_chunk = false;        // for an empty turn of the assistant's
  bool knows_reasoning = false;
  std::map<std::string, std::string> nearest_efforts;  // for the values of reasoning_effort that it refuses
};

// Content that is a list of chunks, but has no text.
nlohmann::ordered_json empty_chunk();

TemplateTraits traits_of(const ChatTemplate& chat_template);

}  // namespace bramble
