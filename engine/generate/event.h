// What a request yields: any number of ReplyTokens, then one Finish or one Failure.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/formats/vocabulary.h"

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

// One generated token, an end token included. Tokens wholly inside a stop string are never sent.
struct ReplyToken {
  Token token = 0;
  bool is_end = false;
  std::string text;  // valid UTF-8: the characters that this token completes, up to any stop string
  std::optional<Logprobs> logprobs;
};

// Prefill or decode. Prefill yields the reply's first token, so decode evaluates one fewer than the reply
// has.
struct Phase {
  size_t tokens = 0;   // evaluated
  double seconds = 0;  // by the clock, sampling included
  StepTotals totals;
};

enum class FinishReason { stop /* an end token or a stop string */, length };

struct Finish {
  FinishReason reason = FinishReason::stop;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // of the prompt, found in the KV cache
  size_t completion_tokens = 0;
  Phase prefill;
  Phase decode;
};

enum class FailureKind {
  cancelled,
  unavailable,  // the nodes at hand cannot hold the model, or the engine is stopping; the same request may
                // work later
  internal,     // the same request would fail again
};

struct Failure {
  FailureKind kind = FailureKind::internal;
  std::string message;
};

using Event = std::variant<ReplyToken, Finish, Failure>;

}  // namespace bramble
