#include "server/api/chat/truncation.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "server/api/chat/messages.h"

namespace bramble {
namespace {

constexpr size_t tokens_around_message = 5;  // as in ChatML

// It depends on no other message. Templates keep reasoning at most where it led to calls.
size_t estimated_tokens(const Json& message, const Tokenizer& tokenizer) {
  std::string text = message["content"];
  if (message.contains("tool_calls")) {
    text += message.value("reasoning_content", "");
    for (const Json& call : message["tool_calls"]) text += print_json(call["function"]);
  }
  return tokenizer.encode(text, SpecialTokens::as_text).size() + tokens_around_message;
}

// 0 if there is none.
size_t last_question(const Json& messages) {
  size_t index = messages.size() - 1;
  while (index > 0 && !has_role(messages[index], "user")) --index;
  return index;
}

// The messages before which the chat may be cut: the first to begin a turn after each `step` tokens, the last
// question, and the last of all that could be.
std::vector<size_t> cuts_of(const Json& messages, size_t step, const Tokenizer& tokenizer) {
  const size_t question = last_question(messages);
  std::vector<size_t> cuts;
  size_t latest = 0;
  for (size_t index = 0, offset = 0, steps = 0; index < messages.size(); ++index) {
    const Json& message = messages[index];
    if (has_role(message, "system")) continue;
    if (offset > 0 && has_role(message, index <= question ? "user" : "assistant")) {
      latest = index;
      if (std::exchange(steps, offset / step) < offset / step || index == question) cuts.push_back(index);
    }
    offset += estimated_tokens(message, tokenizer);
  }
  if (latest > 0 && (cuts.empty() || cuts.back() != latest)) cuts.push_back(latest);
  return cuts;
}

Json kept_by(size_t cut, const Json& messages) {
  const size_t question = last_question(messages);
  Json kept = Json::array();
  for (size_t index = 0; index < messages.size(); ++index) {
    if (index >= cut || index == question || has_role(messages[index], "system")) {
      kept.push_back(messages[index]);
    }
  }
  return kept;
}

}  // namespace

size_t prompt_room(size_t context, std::optional<size_t> max_tokens) {
  return context - (max_tokens ? std::min(*max_tokens, context / 2) : context / 4);
}

size_t drop_oldest_turns(Json& messages, size_t context, std::optional<size_t> max_tokens,
                         const PromptMeasure& measure) {
  const size_t size = measure.prompt_size(messages);
  if (size <= prompt_room(context, max_tokens)) return 0;  // without measuring the preamble
  const size_t preamble = std::min(measure.preamble_size(), context);
  const size_t room = preamble + prompt_room(context - preamble, max_tokens);
  if (size <= room) return 0;
  const size_t step = std::max<size_t>((room - preamble) / 2, 1);
  const std::vector<size_t> cuts = cuts_of(messages, step, measure.tokenizer);
  if (cuts.empty()) return 0;
  const auto is_too_long = [&](size_t cut) { return measure.prompt_size(kept_by(cut, messages)) > room; };
  const size_t count = messages.size();
  messages = kept_by(*std::partition_point(cuts.begin(), cuts.end() - 1, is_too_long), messages);
  return count - messages.size();
}

}  // namespace bramble
