// From any conversation to a prompt for one model, and what form that model's reply will take.
#pragma once

#include "engine/text/chat/template_traits.h"

namespace bramble {

struct Conversation;

struct ChatPrompt {
  MarkedText text;
  ReplyFormat reply;  // with no tools listed
};

// Thread-safe.
class ChatFormat {
 public:
  ChatFormat(ChatTemplate chat_template, const Vocabulary& vocabulary);

  // Throws TemplateError.
  ChatPrompt render(Conversation conversation) const;
  // For the log: how this model is taken to reason and to call tools.
  std::string describe() const;
  bool may_reason() const { return may_reason_; }
  const std::string& template_source() const { return template_.source(); }

 private:
  MarkedText render_text(Conversation conversation) const;
  ChatPrompt open_turn(Conversation conversation, bool has_tools) const;
  ChatPrompt continue_turn(Conversation conversation) const;

  ChatTemplate template_;
  TemplateTraits traits_;
  bool may_reason_;
};

}  // namespace bramble
