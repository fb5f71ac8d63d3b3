#include "engine/text/chat/chat_format.h"

#include <fmt/format.h>

#include <utility>

#include "engine/formats/special_tokens.h"
#include "engine/text/chat/adaptation.h"
#include "engine/text/chat/conversation.h"
#include "engine/text/chat/reply_parser.h"

namespace bramble {
namespace {

// Whether the template itself has ended the prompt with this marker, blanks aside.
bool ends_with_marker(const MarkedText& prompt, std::string_view marker) {
  const size_t end = prompt.text().find_last_not_of(blanks) + 1;
  return std::string_view(prompt.text()).substr(0, end).ends_with(marker) &&
         !prompt.touches_mark(end - marker.size(), end);
}

}  // namespace

ChatFormat::ChatFormat(ChatTemplate chat_template, const Vocabulary& vocabulary)
    : template_(std::move(chat_template)),
      traits_(traits_of(template_)),
      may_reason_(traits_.knows_reasoning ||
                  find_special_token(vocabulary, traits_.dialect->reasoning.start())) {}

ChatPrompt ChatFormat::render(Conversation conversation) const {
  const bool has_tools = !conversation.tools.is_null();
  adapt(conversation.messages, conversation.tools, traits_);
  ChatPrompt prompt = conversation.ending == Conversation::Ending::continued
                          ? continue_turn(std::move(conversation))
                          : open_turn(std::move(conversation), has_tools);
  prompt.reply.dialect = traits_.dialect;
  return prompt;
}

std::string ChatFormat::describe() const {
  if (traits_.takes_tools) return fmt::format("the chat template's dialect is {}", traits_.dialect->name);
  return fmt::format("the chat template {}, so tools are described by the generic prompt",
                     traits_.lists_tools ? "writes calls in no known dialect" : "has no tools");
}

MarkedText ChatFormat::render_text(Conversation conversation) const {
  auto& [messages, tools, variables, ending] = conversation;
  put_in_dialect(messages, tools, variables, traits_);
  return template_.render(messages, tools, variables, ending == Conversation::Ending::new_turn);
}

ChatPrompt ChatFormat::open_turn(Conversation conversation, bool has_tools) const {
  const ReasoningSyntax& syntax = traits_.dialect->reasoning;
  const bool is_open = conversation.ending == Conversation::Ending::new_turn;
  const bool is_off = conversation.variables.value("enable_thinking", nlohmann::ordered_json()) == false;
  ChatPrompt prompt{render_text(std::move(conversation))};
  if (!may_reason_ || !is_open || ends_with_marker(prompt.text, syntax.end())) return prompt;

  const bool has_started = ends_with_marker(prompt.text, syntax.start());
  if (!is_off) {
    prompt.reply.reasoning = has_started ? Reasoning::open : Reasoning::possible;
  } else if (traits_.knows_reasoning && (has_started || syntax.template_switch.empty())) {
    // The template has no switch for it, so the reasoning is ended before it begins.
    prompt.text.append(fmt::format("{}{}{}{}", has_started ? "" : syntax.opening, syntax.closing, syntax.gap,
                                   has_tools ? "" : syntax.before_content));
  }
  return prompt;
}

// The template closes the message, and perhaps trims it. A word at its end shows where to cut.
ChatPrompt ChatFormat::continue_turn(Conversation conversation) const {
  constexpr std::string_view cut = "BRAMBLE_CONTINUES_HERE";
  auto& content = conversation.messages.back()["content"].get_ref<std::string&>();
  ReplyParser so_far(
      {.reasoning = may_reason_ ? Reasoning::possible : Reasoning::none, .dialect = traits_.dialect});
  so_far.push(content);
  content += cut;
  const MarkedText text = render_text(std::move(conversation));
  const size_t end = text.text().rfind(cut);
  if (end == std::string::npos) {
    throw TemplateError(TemplateError::Kind::raised,
                        "the chat template leaves out the last message, so it cannot be continued", 1, 1);
  }
  return {text.slice(0, end), {.reasoning = so_far.is_reasoning() ? Reasoning::open : Reasoning::none}};
}

}  // namespace bramble
