#include "engine/text/chat/call_reader.h"

#include <utility>

#include "engine/text/chat/argument_reader.h"

namespace bramble {

CallReader::CallReader(ReplyFormat format, std::shared_ptr<const Grammar> grammar, std::string_view place)
    : format_(std::move(format)), syntax_(format_.dialect->calls), grammar_(std::move(grammar)) {
  if (place == places::calls) begin_phrase(Part::before_name, syntax_.first);
}

CallReader::~CallReader() = default;

void CallReader::push(char byte, std::vector<CallDelta>& calls) {
  if (part_ == Part::name) return push_to_name(byte, calls);
  if (part_ == Part::arguments) return push_to_arguments(byte, calls);
  if (part_ != Part::rest) push_to_phrase(byte, calls);
}

void CallReader::begin_phrase(Part part, const Phrase& phrase) {
  part_ = part;
  phrase_ = &phrase.automaton();
  phrase_state_ = 0;
}

void CallReader::push_to_phrase(char byte, std::vector<CallDelta>& calls) {
  const uint32_t next = phrase_->next(phrase_state_, static_cast<uint8_t>(byte));
  if (next != Automaton::unreachable) {
    phrase_state_ = next;
    return;
  }
  const Part following = part_ == Part::before_name ? Part::name : Part::arguments;
  part_ = phrase_->states[phrase_state_].accepts ? following : Part::rest;
  push(byte, calls);
}

// One tool's name may begin with another's.
void CallReader::push_to_name(char byte, std::vector<CallDelta>& calls) {
  name_ += byte;
  bool may_go_on = false;
  for (size_t tool = 0; tool < format_.tools.size(); ++tool) {
    const std::string whole = format_.tools[tool] + std::string(syntax_.name_end);
    if (whole == name_) tool_ = tool;
    may_go_on = may_go_on || (whole.size() > name_.size() && whole.starts_with(name_));
  }
  if (may_go_on) return;
  if (!tool_) {
    part_ = Part::rest;
    return;
  }
  const size_t tool = *std::exchange(tool_, std::nullopt);
  calls.push_back({count_++, format_.tools[tool]});
  arguments_ = std::make_unique<ArgumentReader>(
      *syntax_.arguments, grammar_, format_.members.empty() ? MemberRules() : format_.members[tool]);
  begin_phrase(Part::before_arguments, syntax_.before_arguments);
  const std::string rest =
      std::exchange(name_, "").substr(format_.tools[tool].size() + syntax_.name_end.size());
  for (const char each : rest) push(each, calls);
}

void CallReader::push_to_arguments(char byte, std::vector<CallDelta>& calls) {
  std::string json;
  arguments_->push(byte, json);
  if (!json.empty() && calls.empty()) calls.push_back({count_ - 1});
  if (!json.empty()) calls.back().arguments += json;
  if (!arguments_->has_ended()) return;
  part_ = Part::rest;
  if (syntax_.next) begin_phrase(Part::before_name, *syntax_.next);
}

}  // namespace bramble
