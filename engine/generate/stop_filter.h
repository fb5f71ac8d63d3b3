// Ends a reply at a stop string in its content, and holds back the steps that may turn out to be part of one.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "engine/generate/event.h"

namespace bramble {

// The stop string that is complete first counts, and of those the longest, so the text does not depend on
// how it is cut into tokens.
class StopFilter {
 public:
  explicit StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  // Returns whether a stop string is now complete; push nothing more then.
  bool push(ReplyToken step);
  // No more content will come, so nothing needs holding back.
  void flush() { undecided_ = 0; }
  // The oldest step, if all of its text is clear of stop strings.
  std::optional<ReplyToken> pop();
  // The stop string that is complete; empty if none is.
  const std::string& found() const { return found_; }

 private:
  size_t find_stop();
  size_t partial_stop_size() const;
  void truncate(size_t size);

  std::vector<std::string> stops_;
  std::string found_;
  std::deque<ReplyToken> held_;
  std::string text_;      // the content of the held steps
  size_t undecided_ = 0;  // bytes at the end of text_ that begin a stop string
};

}  // namespace bramble
