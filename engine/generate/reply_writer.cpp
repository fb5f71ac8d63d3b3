#include "engine/generate/reply_writer.h"

#include <algorithm>
#include <utility>

namespace bramble {

std::vector<Token> visible_controls(const ReplyFormat& format, const Tokenizer& tokenizer) {
  std::vector<Token> visible;
  const std::vector<std::string> markers = format.markers();
  for (Token token = 0; !markers.empty() && std::cmp_less(token, tokenizer.size()); ++token) {
    if (!tokenizer.is_control(token) || tokenizer.piece(token).empty()) continue;
    const auto holds = [&](const std::string& text) {
      return text.find(tokenizer.piece(token)) != text.npos;
    };
    if (std::ranges::any_of(markers, holds)) visible.push_back(token);
  }
  return visible;
}

ReplyWriter::ReplyWriter(Job& job, const Request& request, const Tokenizer& tokenizer, size_t max_tokens)
    : job_(job),
      request_(request),
      tokenizer_(tokenizer),
      max_tokens_(max_tokens),
      max_reasoning_tokens_(request.max_reasoning_tokens.value_or(SIZE_MAX)),
      visible_(visible_controls(request.format, tokenizer)),
      parser_(request.format, request.grammar),
      stops_(request.stop),
      drops_space_(request.starts_text && tokenizer.adds_space_prefix()) {}

std::optional<FinishReason> ReplyWriter::write(Token token, std::optional<Logprobs> logprobs) {
  const bool is_end = stops_at(token) || tokenizer_.is_end(token);
  ReplyToken step{.token = token, .is_end = is_end, .logprobs = std::move(logprobs)};
  std::optional<FinishReason> reason;
  if (++count_ == max_tokens_) reason = FinishReason::length;
  if (step.is_end) reason = has_calls_ ? FinishReason::tool_calls : FinishReason::stop;

  const bool was_reasoning = parser_.is_reasoning();
  const bool was_in_header = parser_.is_in_header();
  const std::string text = text_of(token, reason.has_value());
  step.text = reason ? parser_.finish(text) : parser_.push(text);
  const bool is_of_header = (was_in_header || parser_.is_in_header()) && step.text.empty();
  step.is_reasoning = was_reasoning || parser_.is_reasoning() || !step.text.reasoning.empty() || is_of_header;
  if (step.is_reasoning) ++reasoning_count_;
  has_calls_ = has_calls_ || !step.text.calls.empty();

  if (stops_.push(std::move(step))) {
    reason = FinishReason::stop;
    stop_string_ = stops_.found();
  }
  if (reason || has_calls_) stops_.flush();
  while (std::optional<ReplyToken> clear = stops_.pop()) job_.send(std::move(*clear));
  return reason;
}

bool ReplyWriter::must_end_reasoning() {
  const bool is_over = parser_.is_reasoning() && reasoning_count_ >= max_reasoning_tokens_;
  return !std::exchange(was_over_, is_over) && is_over;
}

bool ReplyWriter::is_hidden(Token token) const {
  return tokenizer_.is_end(token) || std::ranges::count(request_.stop_tokens, token) > 0 ||
         (tokenizer_.is_control(token) && std::ranges::count(visible_, token) == 0);
}

// A hidden token has no text in which a stop string could be found, so one that names it stops there.
bool ReplyWriter::stops_at(Token token) {
  if (std::ranges::count(request_.stop_tokens, token) > 0) return true;
  const std::string_view piece = tokenizer_.piece(token);
  if (piece.empty() || !is_hidden(token) || parser_.is_reasoning()) return false;
  const auto stop = std::ranges::find_if(
      request_.stop, [&](const std::string& text) { return text.find(piece) != std::string::npos; });
  if (stop == request_.stop.end()) return false;
  stop_string_ = *stop;
  return true;
}

std::string ReplyWriter::text_of(Token token, bool is_last) {
  std::string_view piece = is_hidden(token) ? "" : tokenizer_.piece(token);
  if (!piece.empty() && std::exchange(drops_space_, false) && piece[0] == ' ') piece.remove_prefix(1);
  std::string text = decoder_.push(piece);
  if (is_last) text += decoder_.finish();
  return text;
}

}  // namespace bramble
