// What a request yields: any PrefillProgress and PromptTokens, any ReplyTokens, then one Finish or one
// Failure. A job that asks for no text yields one Done or one Failure.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/formats/vocabulary.h"
#include "engine/text/chat/reply_parser.h"

namespace bramble {

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;
};

// Of the model's own distribution, before any sampling setting.
struct Logprobs {
  float chosen = 0;
  std::vector<TokenLogprob> top;  // likeliest first
};

// One token of a prompt that is scored. The first has no logprobs, since nothing precedes it.
struct PromptToken {
  Token token = 0;
  std::optional<Logprobs> logprobs;
};

// One generated token, an end token included. Tokens wholly inside a stop string are never sent.
struct ReplyToken {
  Token token = 0;
  bool is_end = false;
  bool is_reasoning = false;  // or one of the markers and headers around it
  ReplyText text;             // valid UTF-8: what this token completes, up to any stop string
  std::optional<Logprobs> logprobs;
};

// Before each batch of the prompt, and after the last.
struct PrefillProgress {
  size_t total = 0;
  size_t cached = 0;
  size_t processed = 0;  // the cached ones included
  double seconds = 0;
};

// Prefill or decode. Prefill yields the reply's first token, so decode counts one fewer.
struct Phase {
  size_t tokens = 0;   // evaluated, rejected drafts apart
  double seconds = 0;  // by the clock, sampling included
  StepTotals totals;

  double tokens_per_second() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
  Phase operator+(const Phase& other) const {
    return {tokens + other.tokens, seconds + other.seconds, totals + other.totals};
  }
};

enum class FinishReason { stop /* an end token or a stop string */, length, tool_calls };

struct Finish {
  FinishReason reason = FinishReason::stop;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // of the prompt, found in the KV cache
  size_t completion_tokens = 0;
  size_t reasoning_tokens = 0;  // of those
  size_t drafted_tokens = 0;    // guessed and evaluated
  size_t accepted_tokens = 0;   // of those
  Phase prefill;
  Phase decode;
  std::string stop_string;  // that ended the reply, if one did
};

struct Done {
  std::vector<float> values;  // [passages][size]; see Embedder::embed
};

enum class FailureKind {
  cancelled,
  invalid,      // the request left no token to pick
  unavailable,  // the nodes at hand cannot hold the model, or the engine is stopping; the same request may
                // work later
  internal,     // the same request would fail again
};

struct Failure {
  FailureKind kind = FailureKind::internal;
  std::string message;
};

using Event = std::variant<PrefillProgress, PromptToken, ReplyToken, Finish, Done, Failure>;

}  // namespace bramble
