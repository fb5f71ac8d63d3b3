// Takes a reply apart as it arrives. However its text is cut, the results add up to the same.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/chat/call_reader.h"
#include "engine/text/chat/reply_format.h"

namespace bramble {

// A piece of a reply, or the sum of some. Its parts stand in this order.
struct ReplyText {
  std::string reasoning;
  std::string content;
  std::vector<CallDelta> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
  void append(const ReplyText& later);
};

// Blanks around markers are dropped, but for those after one amid the content. Text that may be the start of
// a marker is held back until that is known.
class ReplyParser {
 public:
  // The grammar is the one that the format's `members` belong to.
  explicit ReplyParser(ReplyFormat format, std::shared_ptr<const Grammar> grammar = nullptr);

  ReplyText push(std::string_view text) { return parse(text, false); }
  // For the last text; nothing is held back.
  ReplyText finish(std::string_view text) { return parse(text, true); }
  bool is_reasoning() const { return !calls_ && place_->kind == Place::Kind::reasoning; }
  // Whether it is between the markers of a header, which will say what follows.
  bool is_in_header() const;

 private:
  struct Opening {
    std::string text;
    const Exit* exit;
  };

  ReplyText parse(std::string_view text, bool is_last);
  // Each returns whether the place has been left.
  bool read_junction(bool is_last);
  bool read_text(bool is_last, ReplyText& out);
  void enter(std::string_view name);
  void take(const Exit& exit, size_t marker_offset);

  ReplyFormat format_;
  std::shared_ptr<const Grammar> grammar_;
  std::vector<Place> places_;
  const Place* place_ = nullptr;
  std::vector<Opening> openings_;  // of a junction, that the text has not ruled out
  bool drops_blanks_;
  bool has_content_ = false;
  std::string held_;
  std::optional<CallReader> calls_;
};

}  // namespace bramble
