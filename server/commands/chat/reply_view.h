// Shows one reply as it arrives: its text on stdout, and the wait and the reasoning on stderr.
#pragma once

#include <string>

#include "server/commands/chat/word_wrapper.h"

namespace bramble {

class ReplyView {
 public:
  ReplyView() = default;
  ReplyView(const ReplyView&) = delete;
  ~ReplyView() { close(); }

  void on_unavailable(const std::string& reason);  // the request will be sent again
  void on_queued(size_t requests_ahead);
  void on_prefill(size_t done, size_t total);  // tokens that were not cached
  void on_reasoning(const std::string& text);
  void on_content(const std::string& text);

  // As the model wrote it.
  const std::string& content() const { return content_; }

  // Leaves the cursor at the start of an empty line.
  void close();

 private:
  enum class Part { none, reasoning, content };

  void show_wait(const std::string& text) const;
  void open(Part part);
  void write(const std::string& text);

  Part part_ = Part::none;
  WordWrapper wrapper_;
  bool is_line_open_ = false;
  std::string content_;
  std::string last_reason_;
};

}  // namespace bramble
