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

ReplyParser::ReplyParser(ReplyFormat format, std::shared_ptr<const Grammar> grammar)
    : format_(std::move(format)),
      grammar_(std::move(grammar)),
      places_(format_.places()),
      drops_blanks_(format_.reasoning == Reasoning::open) {
  enter(places_[0].name);
}

bool ReplyParser::is_in_header() const {
  if (calls_ || place_->name == places::start || place_->name == places::answer) return false;
  return place_->kind == Place::Kind::junction || place_->kind == Place::Kind::dropped;
}

ReplyText ReplyParser::parse(std::string_view text, bool is_last) {
  held_ += text;
  ReplyText out;
  for (bool goes_on = true; goes_on && !calls_;) {
    if (drops_blanks_) {
      held_.erase(0, leading_blanks(held_));
      drops_blanks_ = held_.empty();
    }
    goes_on = place_->kind == Place::Kind::junction ? read_junction(is_last) : read_text(is_last, out);
  }
  if (!calls_) return out;
  for (const char byte : std::exchange(held_, "")) calls_->push(byte, out.calls);
  return out;
}

void ReplyParser::enter(std::string_view name) {
  place_ = &find_place(places_, name);
  openings_.clear();
  if (place_->kind != Place::Kind::junction) return;
  for (const Exit& exit : place_->exits) {
    for (std::string& text : format_.openings(exit)) openings_.push_back({std::move(text), &exit});
  }
}

void ReplyParser::take(const Exit& exit, size_t marker_offset) {
  held_.erase(0, marker_offset + exit.marker.size());
  if (exit.begins_calls()) {
    calls_.emplace(format_, grammar_, exit.to);
    return;
  }
  enter(exit.to);
  drops_blanks_ = !has_content_ || is_reasoning();
}

bool ReplyParser::read_junction(bool is_last) {
  const size_t skipped = leading_blanks(held_);
  const std::string_view text = std::string_view(held_).substr(skipped);
  std::erase_if(openings_, [&](const Opening& opening) {
    return !text.starts_with(opening.text) && (is_last || !opening.text.starts_with(text));
  });
  if (openings_.empty()) {
    enter(place_->otherwise);
    return true;
  }
  const auto found =
      std::ranges::find_if(openings_, [&](const Opening& opening) { return text.starts_with(opening.text); });
  if (found == openings_.end()) return false;
  take(*found->exit, skipped);
  return true;
}

bool ReplyParser::read_text(bool is_last, ReplyText& out) {
  const std::string_view text = held_;
  const Exit* first = nullptr;  // to be complete
  size_t first_end = std::string_view::npos;
  size_t clear = text.size();
  for (const Exit& exit : place_->exits) {
    const size_t found = text.find(exit.marker);
    if (found != std::string_view::npos && found + exit.marker.size() < first_end) {
      first = &exit;
      first_end = found + exit.marker.size();
    }
    if (is_last) continue;
    clear = std::min(clear,
                     size_without_trailing_blanks(text.substr(0, partial_marker_offset(text, exit.marker))));
  }
  const size_t marker_offset = first == nullptr ? 0 : first_end - first->marker.size();
  if (first != nullptr) clear = size_without_trailing_blanks(text.substr(0, marker_offset));

  if (place_->kind == Place::Kind::reasoning) out.reasoning += text.substr(0, clear);
  if (place_->kind == Place::Kind::content) out.content += text.substr(0, clear);
  has_content_ = has_content_ || !out.content.empty();
  if (first == nullptr) {
    held_.erase(0, clear);
    return false;
  }
  take(*first, marker_offset);
  return true;
}

}  // namespace bramble
