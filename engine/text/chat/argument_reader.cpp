#include "engine/text/chat/argument_reader.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "engine/text/chat/reply_format.h"

namespace bramble {
namespace {

bool is_in_word(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 || byte == '+' || byte == '-' || byte == '.';
}

bool begins_python_word(std::string_view text) {
  const auto begins = [&](std::string_view word) { return python_word(word).starts_with(text); };
  return begins("true") || begins("false") || begins("null");
}

void append_escaped(std::string_view text, std::string& json) {
  for (const char byte : text) json += escaped_byte(byte, json_notation().strings[0]);
}

}  // namespace

ArgumentReader::ArgumentReader(const Notation& notation, std::shared_ptr<const Grammar> grammar,
                               MemberRules rules)
    : notation_(&notation), rules_(std::move(rules)) {
  if (grammar && notation.inside().is_untyped()) recognizer_.emplace(std::move(grammar));
}

void ArgumentReader::push(char byte, std::string& json) {
  if (!std::exchange(has_begun_, true)) {
    open_.push_back({notation_, true});
    json += '{';
    if (!notation_->open.empty()) return;
  }
  if (open_.empty()) return;
  if (notation_ == &json_notation()) return copy(byte, json);
  return string_ ? push_to_string(byte, json) : push_between(byte, json);
}

void ArgumentReader::copy(char byte, std::string& json) {
  json += byte;
  if (string_) {
    std::string unused;
    if (string_->push(byte, unused) == StringReader::Outcome::ended) string_.reset();
  } else if (byte == '"') {
    string_.emplace(notation_->strings[0], false);
  } else if (byte == '{' || byte == '[') {
    open_.push_back({notation_, byte == '{'});
  } else if (byte == '}' || byte == ']') {
    open_.pop_back();
  }
}

void ArgumentReader::push_between(char byte, std::string& json) {
  const Container container = open_.back();
  const Notation& inside = container.notation->inside();
  const bool is_name_due = container.is_object && !container.has_name;
  if (!is_name_due && is_in_word(held_.empty() ? byte : held_[0])) {
    if (is_in_word(byte)) return held_.push_back(byte);
    begin_item(json);
    json += json_word(std::exchange(held_, ""));
    return push_between(byte, json);
  }
  const bool is_filler =
      blanks.find(byte) != std::string_view::npos || byte == ',' || (byte == ':' && !is_name_due);
  if (held_.empty() && is_filler) return;

  held_ += byte;
  const std::string_view close = container.is_object ? container.notation->close : "]";
  if (held_ == close) {
    json += container.is_object ? '}' : ']';
    open_.pop_back();
    return held_.clear();
  }
  if (!is_name_due && (held_ == "[" || held_ == inside.open)) {
    begin_item(json);
    open_.push_back({&inside, held_ != "["});
    json += open_.back().is_object ? '{' : '[';
    return held_.clear();
  }
  const std::vector<Quoting>& quotings = is_name_due ? container.notation->names : inside.strings;
  const auto begun =
      std::ranges::find_if(quotings, [&](const Quoting& q) { return q.open.starts_with(held_); });
  if (begun != quotings.end() && begun->open == held_) begin_string(*begun, json);
  if (begun != quotings.end() || close.starts_with(held_)) return;

  const std::string text = std::exchange(held_, "");
  if (!quotings[0].open.empty()) return;
  begin_string(quotings[0], json);
  for (const char each : text) push(each, json);
}

// A name, a member's value or an item.
void ArgumentReader::begin_item(std::string& json) {
  Container& container = open_.back();
  if (!container.has_name && !std::exchange(container.is_empty, false)) json += ", ";
  container.has_name = container.is_object && !container.has_name;
}

void ArgumentReader::begin_string(const Quoting& quoting, std::string& json) {
  begin_item(json);
  json += '"';
  string_.emplace(quoting, false);
  held_.clear();
  name_.clear();
}

void ArgumentReader::push_to_string(char byte, std::string& json) {
  const bool is_name = open_.back().has_name;
  std::string text;
  const StringReader::Outcome outcome = string_->push(byte, text);
  const bool is_last = outcome != StringReader::Outcome::goes_on;
  if (is_last) string_.reset();
  if (untyped_) return add_to_untyped_value(text, is_last, json);
  append_escaped(text, json);
  if (is_name) name_ += text;
  if (!is_last) return;
  json += is_name ? "\": " : "\"";
  if (is_name && open_.back().notation->inside().is_untyped()) begin_untyped_value();
  if (outcome == StringReader::Outcome::ended_before) push_between(byte, json);
}

GrammarBuilder::Rule ArgumentReader::rule_of_member() {
  if (const auto listed = rules_.listed.find(name_); listed != rules_.listed.end()) return listed->second;
  const std::string quoted = in_quotes(name_, json_notation().strings[0]).value();
  for (const MemberRules::Matched& matched : rules_.matched) {
    const Recognizer::State state = recognizer_->after(recognizer_->start(matched.name), quoted);
    if (recognizer_->outlook(state).is_complete) return matched.value;
  }
  return rules_.others;
}

void ArgumentReader::begin_untyped_value() {
  open_.back().has_name = false;
  string_.emplace(open_.back().notation->inside().strings[0], true);
  untyped_.emplace();
  if (!recognizer_) return;
  rule_ = rule_of_member();
  state_ = recognizer_->start(rule_);
}

void ArgumentReader::add_to_untyped_value(std::string_view text, bool is_last, std::string& json) {
  *untyped_ += text;
  if (recognizer_ && !untyped_->starts_with('"')) {
    const std::string_view word = json_word(*untyped_);
    state_ = is_last && word != *untyped_ ? recognizer_->after(recognizer_->start(rule_), word)
                                          : recognizer_->after(state_, text);
    if (!is_last && (state_ != Recognizer::dead || begins_python_word(*untyped_))) return;
    if (is_last && recognizer_->outlook(state_).is_complete) {
      json += word;
      return untyped_.reset();
    }
  }
  json += '"';
  append_escaped(*untyped_, json);
  if (is_last) json += '"';
  untyped_.reset();
}

}  // namespace bramble
