// What a caller asks the model for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "engine/formats/sampling_advice.h"
#include "engine/formats/vocabulary.h"
#include "engine/text/chat/reply_format.h"

namespace bramble {

class Grammar;

constexpr size_t max_top_logprobs = 20;
constexpr size_t max_stop_strings = 64;
constexpr size_t max_stop_bytes = 1024;
constexpr size_t max_cache_salt_bytes = 1024;
constexpr float banning_bias = -100;

// Applied in this order: bias, penalties, top_k, top_p, min_p, temperature.
struct SamplingSettings {
  std::map<Token, float> logit_bias;  // banning_bias or -infinity rules a token out
  float repeat_penalty = 1;           // divides a positive logit and multiplies a negative one
  int repeat_last_n = 64;             // tokens of prompt and reply that repeat_penalty sees; -1 for all
  float frequency_penalty = 0;        // subtracted for each time a token is in the reply
  float presence_penalty = 0;         // subtracted if it is there at all
  size_t top_k = 40;                  // 0 for no limit
  float top_p = 0.95F;
  float min_p = 0.05F;
  float temperature = 0.8F;      // 0 is greedy
  std::optional<uint64_t> seed;  // none: a fresh one
};

// How many of a prompt's first tokens later prompts are likely to share; 0 where that is unknown.
struct Landmarks {
  size_t preamble = 0;  // shared by other conversations
  size_t lasting = 0;   // shared by the next turn, if the template writes the rest only for this one
};

struct Request {
  std::vector<Token> prompt;
  Landmarks landmarks;
  SamplingSettings sampling;
  std::optional<size_t> max_tokens;  // none: until the context is full; 0: only the prompt is evaluated
  std::vector<std::string> stop;     // these end the content, but not reasoning or a call
  std::vector<Token> stop_tokens;    // these end it too, and have no text
  bool ignore_eos = false;           // bans the end tokens
  bool cache_prompt = true;
  std::string cache_salt;    // only requests with the same one reuse, or draft from, each other's tokens
  bool starts_text = false;  // the reply is a text of its own, so SentencePiece's leading space is dropped
  bool logprobs = false;
  size_t top_logprobs = 0;
  bool scores_prompt = false;  // yields its tokens' logprobs, so none of it can come from the cache
  bool reports_progress = false;
  ReplyFormat format;
  std::optional<size_t> max_reasoning_tokens;  // after which the reasoning is ended for the model
  std::shared_ptr<const Grammar> grammar;      // that the reply must follow; needed if the format has tools
};

// A request that no waiting can mend.
class InvalidRequest : public std::invalid_argument {
 public:
  InvalidRequest(std::string field, const std::string& message)
      : std::invalid_argument(message), field_(std::move(field)) {}

  const std::string& field() const { return field_; }

 private:
  std::string field_;
};

class ContextExceeded : public InvalidRequest {
 public:
  // `trained_context` is the most that the model could be given.
  ContextExceeded(size_t tokens, size_t limit, size_t trained_context);

  size_t prompt_tokens;
  size_t context;
};

// The positions that it needs at least: those of the prompt, and one for a reply.
size_t least_context(const Request& request);

// Advice that is out of range is logged and left out.
SamplingSettings advised_settings(const SamplingAdvice& advice, SamplingSettings settings = {});

// Both throw InvalidRequest, naming the field and its range.
void validate(const SamplingSettings& sampling);
void validate(const Request& request, size_t vocab_size, size_t context, size_t trained_context = SIZE_MAX);

}  // namespace bramble
