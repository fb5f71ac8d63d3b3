#include "engine/generate/generator.h"

#include <spdlog/spdlog.h>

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

// A step that kills a node every time must not be tried for ever.
constexpr size_t most_losses_in_one_step = 5;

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
            .totals = totals - before};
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

Generator::Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals,
                     Recover recover)
    : evaluator_(evaluator),
      tokenizer_(std::move(tokenizer)),
      totals_(std::move(totals)),
      recover_(std::move(recover)) {
  for (Token token = 0; static_cast<size_t>(token) < tokenizer_.size(); ++token) {
    if (tokenizer_.is_end(token)) end_tokens_.push_back(token);
  }
}

void Generator::run(Job& job) {
  try {
    generate(job);
  } catch (const NonFiniteLogit& error) {
    job.send(Failure{FailureKind::internal, error.what()});
  } catch (const ModelUnavailable& error) {
    job.send(Failure{FailureKind::unavailable, error.what()});
  } catch (const InvalidRequest& error) {
    job.send(Failure{FailureKind::internal, error.what()});
  }
}

void Generator::generate(Job& job) {
  const Request& request = job.request();
  require_room(request.prompt.size() + 1);
  const size_t room = evaluator_.context() - request.prompt.size();
  const size_t max_tokens = std::min(request.max_tokens.value_or(room), room);
  Sampler sampler(request.sampling, evaluator_.vocab_size(), request.prompt, max_tokens,
                  request.ignore_eos ? std::span(end_tokens_) : std::span<Token>());
  ReplyWriter writer(job, tokenizer_, max_tokens);
  keep_cached_prefix(request);
  tokens_.reserve(request.prompt.size() + max_tokens);
  Finish finish{.prompt_tokens = request.prompt.size(), .cached_tokens = cached_};
  const auto next_logits = [&] {
    return catch_up(job, request.logprobs ? 0 : sampler.deciding_logits(max_best_logits));
  };

  PhaseTimer timer(totals_());
  std::span<const float> logits = next_logits();
  finish.prefill = timer.lap(finish.prompt_tokens - finish.cached_tokens, totals_());

  while (!job.ended()) {
    check_finite(logits, tokens_.size());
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
    tokens_.push_back(token);
    logits = next_logits();
  }
}

// The prompt's last token is always evaluated, for its logits.
void Generator::keep_cached_prefix(const Request& request) {
  const auto reusable = std::span(request.prompt).first(request.cache_prompt ? request.prompt.size() - 1 : 0);
  const auto held = std::span(tokens_).first(cached_);
  cached_ = std::ranges::mismatch(held, reusable).in1 - held.begin();
  tokens_ = request.prompt;
}

void Generator::require_room(size_t tokens) const {
  if (tokens <= evaluator_.context()) return;
  throw ModelUnavailable(
      fmt::format("the nodes that are left hold a context of only {} tokens, and this request needs more",
                  evaluator_.context()));
}

// Evaluates what the KV cache lacks. Returns the last token's logits, unless the job ends first.
std::span<const float> Generator::catch_up(const Job& job, size_t best_logits) {
  std::span<const float> logits;
  for (size_t losses = 0; cached_ < tokens_.size() && !job.ended();) {
    require_room(tokens_.size());
    const size_t count = std::min(tokens_.size() - cached_, evaluator_.batch_size());
    try {
      const bool is_last = cached_ + count == tokens_.size();
      logits = evaluator_.evaluate(std::span(tokens_).subspan(cached_, count), cached_, is_last ? 1 : 0,
                                   best_logits);
      cached_ += count;
    } catch (const ModelUnavailable& loss) {
      cached_ = 0;
      if (++losses == most_losses_in_one_step) throw;
      recover_(loss);
      if (!job.ended()) spdlog::info("replaying the {} tokens of the request in hand", tokens_.size());
    }
  }
  return logits;
}

}  // namespace bramble
