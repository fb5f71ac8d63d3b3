// What a chat template can take, found by trying it on small conversations.
#pragma once

#include <optional>

#include "engine/text/chat/chat_template.h"
#include "engine/text/chat/reply_format.h"

namespace bramble {

struct TemplateTraits {
  std::optional<ToolSyntax> tools;  // none if it does not show tools and calls in a known syntax
  bool writes_calls = true;         // else it asks for Hermes's syntax, and expects past calls as content
  bool takes_parallel_calls = false;
  bool keeps_system = true;              // a first system message
  bool keeps_system_after_tools = true;  // also when a tool's result comes last
  bool keeps_later_systems = true;       // one amid the turns, beside the first
  bool needs_alternation = false;        // of user and assistant
  bool knows_reasoning = false;
};

TemplateTraits traits_of(const ChatTemplate& chat_template);

}  // namespace bramble
