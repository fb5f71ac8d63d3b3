// Shows one reply as it arrives: its text on stdout, and the wait and the reasoning on stderr.
#pragma once

#include <string>

#include "server/commands/chat/word_wrapper.h"
#include "server/commands/client/chat_api.h"

namespace bramble {

class ReplyView : public ReplyListener {
 public:
  ReplyView() = default;
  ReplyView(const ReplyView&) = delete;
  ~ReplyView() override { close(); }

  void on_unavailable(const std::string& reason) override;
  void on_queued(size_t requests_ahead) override;
  void on_prefill(size_t done, size_t total) override;
  void on_reasoning(const std::string& text) override;
  void on_content(const std::string& text) override;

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
