#include "engine/generate/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "engine/generate/logprobs.h"
#include "engine/generate/sampler.h"
#include "engine/generate/stop_filter.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

class NonFiniteLogit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void check_finite(std::span<const float> logits, size_t position) {
  const auto found = std::ranges::find_if_not(logits, [](float logit) { return std::isfinite(logit); });
  if (found == logits.end()) return;
  throw NonFiniteLogit(fmt::format(
      "the model computed {} logit for token {} at position {}; its weights are probably damaged, so fetch "
      "or convert the model again",
      std::isnan(*found) ? "a NaN" : "an infinite", found - logits.begin(), position));
}

class PhaseTimer {
 public:
  explicit PhaseTimer(const StepTotals& totals) : totals_(totals) {}

  // Ends one phase and begins the next.
  Phase lap(size_t tokens, const StepTotals& totals) {
    const Clock::time_point now = Clock::now();
    const StepTotals before = std::exchange(totals_, totals);
    return {.tokens = tokens,
            .seconds = std::chrono::duration<double>(now - std::exchange(start_, now)).count(),
            .totals = {.compute_seconds = totals.compute_seconds - before.compute_seconds,
                       .wait_seconds = totals.wait_seconds - before.wait_seconds,
                       .bytes_sent = totals.bytes_sent - before.bytes_sent,
                       .bytes_received = totals.bytes_received - before.bytes_received}};
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  StepTotals totals_;
};

// Gives sampled tokens their text, sends them once they are clear of stop strings, and knows when to stop.
class ReplyWriter {
 public:
  ReplyWriter(Job& job, const Tokenizer& tokenizer, size_t max_tokens)
      : job_(job),
        tokenizer_(tokenizer),
        max_tokens_(max_tokens),
        stops_(job.request().stop),
        drop_space_(job.request().starts_text && tokenizer.adds_space_prefix()) {}

  // Returns a reason if the reply ends with this token.
  std::optional<FinishReason> write(Token token, std::optional<Logprobs> logprobs) {
    ReplyToken step{.token = token, .is_end = tokenizer_.is_end(token), .logprobs = std::move(logprobs)};
    std::optional<FinishReason> reason;
    if (++count_ == max_tokens_) reason = FinishReason::length;
    if (step.is_end) reason = FinishReason::stop;

    if (!step.is_end && !tokenizer_.is_control(token)) step.text = decoder_.push(tokenizer_.piece(token));
    if (reason) step.text += decoder_.finish();
    if (!step.text.empty() && std::exchange(drop_space_, false) && step.text[0] == ' ') step.text.erase(0, 1);

    if (stops_.push(std::move(step))) reason = FinishReason::stop;
    if (reason) stops_.flush();
    while (std::optional<ReplyToken> clear = stops_.pop()) job_.send(std::move(*clear));
    return reason;
  }

  size_t count() const { return count_; }

 private:
  Job& job_;
  const Tokenizer& tokenizer_;
  size_t max_tokens_;
  StopFilter stops_;
  Utf8Decoder decoder_;
  bool drop_space_;
  size_t count_ = 0;
};

}  // namespace

Generator::Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals)
    : evaluator_(evaluator), tokenizer_(std::move(tokenizer)), totals_(std::move(totals)) {
  for (Token token = 0; static_cast<size_t>(token) < tokenizer_.size(); ++token) {
    if (tokenizer_.is_end(token)) end_tokens_.push_back(token);
  }
  cached_.reserve(evaluator_.context());
}

void Generator::run(Job& job) {
  try {
    generate(job);
  } catch (const NonFiniteLogit& error) {
    job.send(Failure{FailureKind::internal, error.what()});
  } catch (const InvalidRequest& error) {
    job.send(Failure{FailureKind::internal, error.what()});
  }
}

void Generator::generate(Job& job) {
  const Request& request = job.request();
  const size_t room = evaluator_.context() - request.prompt.size();
  const size_t max_tokens = std::min(request.max_tokens.value_or(room), room);
  Sampler sampler(request.sampling, evaluator_.vocab_size(), request.prompt, max_tokens,
                  request.ignore_eos ? std::span(end_tokens_) : std::span<Token>());
  ReplyWriter writer(job, tokenizer_, max_tokens);
  Finish finish{.prompt_tokens = request.prompt.size(), .cached_tokens = keep_cached_prefix(request)};

  PhaseTimer timer(totals_());
  std::span<const float> logits = prefill(job);
  finish.prefill = timer.lap(finish.prompt_tokens - finish.cached_tokens, totals_());

  while (!job.ended()) {
    check_finite(logits, cached_.size());
    const Token token = sampler.sample(logits);
    std::optional<Logprobs> logprobs;
    if (request.logprobs) logprobs = logprobs_of(logits, token, request.top_logprobs);
    if (const std::optional<FinishReason> reason = writer.write(token, std::move(logprobs))) {
      finish.reason = *reason;
      finish.completion_tokens = writer.count();
      finish.decode = timer.lap(writer.count() - 1, totals_());
      job.send(finish);
      return;
    }
    logits = evaluate({&token, 1}, 1);
  }
}

// The prompt's last token is always evaluated, for its logits.
size_t Generator::keep_cached_prefix(const Request& request) {
  const auto reusable = std::span(request.prompt).first(request.cache_prompt ? request.prompt.size() - 1 : 0);
  cached_.erase(std::ranges::mismatch(cached_, reusable).in1, cached_.end());
  return cached_.size();
}

// Returns the last token's logits, unless the job ends first.
std::span<const float> Generator::prefill(const Job& job) {
  std::span<const Token> rest = std::span(job.request().prompt).subspan(cached_.size());
  std::span<const float> logits;
  while (!rest.empty() && !job.ended()) {
    const size_t count = std::min(rest.size(), evaluator_.batch_size());
    logits = evaluate(rest.first(count), count == rest.size() ? 1 : 0);
    rest = rest.subspan(count);
  }
  return logits;
}

std::span<const float> Generator::evaluate(std::span<const Token> tokens, size_t logit_rows) {
  const std::span<const float> logits = evaluator_.evaluate(tokens, cached_.size(), logit_rows);
  cached_.insert(cached_.end(), tokens.begin(), tokens.end());
  return logits;
}

}  // namespace bramble
