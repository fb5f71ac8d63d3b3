// Takes a reply apart as it arrives. However its text is cut, the results add up to the same.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/chat/reply_format.h"

namespace bramble {

struct CallDelta {
  size_t index = 0;
  std::string name;  // in a call's first delta only
  std::string arguments;
};

// A piece of a reply, or the sum of some. Its parts stand in this order.
struct ReplyText {
  std::string reasoning;
  std::string content;
  std::vector<CallDelta> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
  void append(const ReplyText& later);
};

// Reads the calls that a grammar has shaped: JSON objects, with anything but a brace between them.
class CallScanner {
 public:
  void push(char symbol, std::vector<CallDelta>& calls);

 private:
  void push_to_call(char symbol, std::vector<CallDelta>& calls);

  size_t depth_ = 0;  // 1 between the members of a call
  bool in_string_ = false;
  bool after_backslash_ = false;
  bool in_value_ = false;
  bool in_arguments_ = false;
  std::string key_;
  std::string name_;
  size_t count_ = 0;
};

// Blanks around the reasoning and before a call are dropped. Text that may be the start of a marker is held
// back until that is known.
class ReplyParser {
 public:
  explicit ReplyParser(const ReplyFormat& format);

  ReplyText push(std::string_view text) { return parse(text, false); }
  // For the last text; nothing is held back.
  ReplyText finish(std::string_view text) { return parse(text, true); }
  bool is_reasoning() const { return part_ == Part::reasoning; }

 private:
  enum class Part { before_reasoning, reasoning, before_content, content, calls };

  ReplyText parse(std::string_view text, bool is_last);
  // Each returns whether a part has ended.
  bool read_opening(std::vector<std::string>& openings, Part if_found, Part if_not, bool is_last);
  bool read_until(std::string_view marker, Part next, bool is_last, std::string& out);

  std::vector<std::string> reasoning_openings_;
  std::vector<std::string> call_openings_;
  std::string_view content_end_;
  Part part_;
  bool drops_blanks_;
  std::string held_;
  CallScanner scanner_;
};

}  // namespace bramble
