// Gives a reply's tokens their text, sends them once they are clear of stop strings, and knows when to stop.
#pragma once

#include <optional>
#include <vector>

#include "engine/generate/queue.h"
#include "engine/generate/stop_filter.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "engine/text/utf8.h"

namespace bramble {

// The control tokens that are markers of this format, and so count as text.
std::vector<Token> visible_controls(const ReplyFormat& format, const Tokenizer& tokenizer);

class ReplyWriter {
 public:
  ReplyWriter(Job& job, const Request& request, const Tokenizer& tokenizer, size_t max_tokens);

  // Returns a reason if the reply ends with this token.
  std::optional<FinishReason> write(Token token, std::optional<Logprobs> logprobs);

  size_t count() const { return count_; }
  size_t reasoning_count() const { return reasoning_count_; }
  // The stop string that ended the reply, if one did.
  const std::string& stop_string() const { return stop_string_; }
  // To be asked before each token. True once for each stretch of reasoning that is past the request's limit.
  bool must_end_reasoning();

 private:
  bool is_hidden(Token token) const;
  bool stops_at(Token token);
  std::string text_of(Token token, bool is_last);

  Job& job_;
  const Request& request_;
  const Tokenizer& tokenizer_;
  size_t max_tokens_;
  size_t max_reasoning_tokens_;
  std::vector<Token> visible_;
  Utf8Decoder decoder_;
  ReplyParser parser_;
  StopFilter stops_;
  std::string stop_string_;
  bool drops_space_;
  bool has_calls_ = false;
  bool was_over_ = false;  // the limit of reasoning
  size_t count_ = 0;
  size_t reasoning_count_ = 0;
};

}  // namespace bramble
