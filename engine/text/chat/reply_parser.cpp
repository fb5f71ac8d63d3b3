#include "engine/text/chat/reply_parser.h"

#include <algorithm>
#include <utility>

namespace bramble {
namespace {

size_t leading_blanks(std::string_view text) {
  return std::min(text.find_first_not_of(blanks), text.size());
}

size_t size_without_trailing_blanks(std::string_view text) {
  return text.find_last_not_of(blanks) + 1;
}

// Where the longest end of the text begins that is also a start of the marker.
size_t partial_marker_offset(std::string_view text, std::string_view marker) {
  size_t size = std::min(text.size(), marker.size());
  while (!text.ends_with(marker.substr(0, size))) --size;
  return text.size() - size;
}

}  // namespace

void ReplyText::append(const ReplyText& later) {
  reasoning += later.reasoning;
  content += later.content;
  for (const CallDelta& call : later.calls) {
    if (calls.empty() || calls.back().index != call.index) {
      calls.push_back(call);
    } else {
      calls.back().arguments += call.arguments;
    }
  }
}

void CallScanner::push(char symbol, std::vector<CallDelta>& calls) {
  if (depth_ > 0) return push_to_call(symbol, calls);
  if (symbol != '{') return;
  depth_ = 1;
  name_.clear();
}

void CallScanner::push_to_call(char symbol, std::vector<CallDelta>& calls) {
  const bool is_between_members = depth_ == 1 && !in_string_;
  if (is_between_members && blanks.find(symbol) != std::string_view::npos) return;
  if (is_between_members && (symbol == ',' || symbol == '}')) {
    depth_ = symbol == ',' ? 1 : 0;
    in_value_ = in_arguments_ = false;
    key_.clear();
    return;
  }
  if (is_between_members && symbol == ':') {
    in_value_ = true;
    in_arguments_ = (key_ == "arguments" || key_ == "parameters") && !name_.empty();
    if (in_arguments_) calls.push_back({count_++, std::exchange(name_, "")});
    return;
  }

  const bool is_quote = symbol == '"' && !after_backslash_;
  after_backslash_ = in_string_ && symbol == '\\' && !after_backslash_;
  if (is_quote) in_string_ = !in_string_;
  if (!in_string_ && (symbol == '{' || symbol == '[')) ++depth_;
  if (!in_string_ && (symbol == '}' || symbol == ']') && depth_ > 1) --depth_;

  if (in_arguments_) {
    if (calls.empty()) calls.push_back({count_ - 1});
    calls.back().arguments += symbol;
  } else if (!is_quote && !in_value_) {
    key_ += symbol;
  } else if (!is_quote && key_ == "name") {
    name_ += symbol;
  }
}

ReplyParser::ReplyParser(const ReplyFormat& format)
    : call_openings_(format.call_openings()),
      content_end_(format.content_end()),
      part_(format.reasoning == Reasoning::open ? Part::reasoning : Part::before_reasoning),
      drops_blanks_(format.reasoning == Reasoning::open) {
  if (format.reasoning == Reasoning::possible) reasoning_openings_.emplace_back(reasoning_start);
}

ReplyText ReplyParser::parse(std::string_view text, bool is_last) {
  held_ += text;
  ReplyText out;
  for (bool goes_on = true; goes_on;) {
    if (drops_blanks_) {
      held_.erase(0, leading_blanks(held_));
      drops_blanks_ = held_.empty();
    }
    switch (part_) {
      case Part::before_reasoning:
        goes_on = read_opening(reasoning_openings_, Part::reasoning, Part::before_content, is_last);
        break;
      case Part::reasoning:
        goes_on = read_until(reasoning_end, Part::before_content, is_last, out.reasoning);
        break;
      case Part::before_content:
        goes_on = read_opening(call_openings_, Part::calls, Part::content, is_last);
        break;
      case Part::content:
        goes_on = read_until(content_end_, Part::calls, is_last, out.content);
        break;
      case Part::calls:
        for (const char symbol : std::exchange(held_, "")) scanner_.push(symbol, out.calls);
        goes_on = false;
    }
  }
  return out;
}

// Openings that the text has ruled out are erased.
bool ReplyParser::read_opening(std::vector<std::string>& openings, Part if_found, Part if_not, bool is_last) {
  const size_t skipped = leading_blanks(held_);
  const std::string_view text = std::string_view(held_).substr(skipped);
  std::erase_if(openings, [&](std::string_view opening) {
    return !text.starts_with(opening) && (is_last || !opening.starts_with(text));
  });
  if (openings.empty()) {
    part_ = if_not;
    return true;
  }
  if (std::ranges::none_of(openings, [&](std::string_view opening) { return text.starts_with(opening); })) {
    return false;
  }
  part_ = if_found;
  // The opening of a call is a part of it.
  if (part_ == Part::reasoning) held_.erase(0, skipped + reasoning_start.size());
  drops_blanks_ = part_ == Part::reasoning;
  return true;
}

bool ReplyParser::read_until(std::string_view marker, Part next, bool is_last, std::string& out) {
  const std::string_view text = held_;
  const size_t found = marker.empty() ? std::string_view::npos : text.find(marker);
  if (found != std::string_view::npos) {
    out += text.substr(0, size_without_trailing_blanks(text.substr(0, found)));
    held_.erase(0, found + marker.size());
    part_ = next;
    drops_blanks_ = next == Part::before_content;
    return true;
  }
  const size_t clear =
      is_last || marker.empty()
          ? text.size()
          : size_without_trailing_blanks(text.substr(0, partial_marker_offset(text, marker)));
  out += text.substr(0, clear);
  held_.erase(0, clear);
  return false;
}

}  // namespace bramble
