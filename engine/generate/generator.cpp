#include "engine/generate/generator.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "engine/generate/logprobs.h"
#include "engine/generate/prefill_log.h"
#include "engine/generate/reply_writer.h"

namespace bramble {
namespace {

// A step that fails every time, with no worker to leave out for it, must not be tried for ever.
constexpr size_t most_losses_without_advance = 5;

// Of a batch whose every token needs logits, which take four bytes for each token of the vocabulary.
constexpr size_t most_scored_tokens = 32;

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

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  // Ends one phase and begins the next.
  Phase lap(size_t tokens, const StepTotals& totals) {
    const Phase phase{tokens, seconds(), totals - std::exchange(totals_, totals)};
    start_ = Clock::now();
    return phase;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  StepTotals totals_;
};

}  // namespace

Generator::Generator(Evaluator& evaluator, Tokenizer tokenizer, std::function<StepTotals()> totals,
                     Recover recover, CallReserves call_reserves, std::optional<Drafter> drafter,
                     Stores stores)
    : evaluator_(evaluator),
      vocabulary_(std::move(tokenizer), evaluator.vocab_size()),
      cache_(evaluator, stores),
      totals_(std::move(totals)),
      recover_(std::move(recover)),
      call_reserves_(std::move(call_reserves)),
      drafter_(std::move(drafter)) {}

void Generator::run(Job& job) {
  try {
    for (size_t i = 0; i < job.requests().size() && !job.ended(); ++i) generate(job, job.requests().at(i));
  } catch (const NonFiniteLogit& error) {
    job.send(Failure{FailureKind::internal, error.what()});
  } catch (const ModelUnavailable& error) {
    job.send(Failure{FailureKind::unavailable, error.what()});
  } catch (const InvalidRequest& error) {
    job.send(Failure{FailureKind::invalid, error.what()});
  } catch (const GrammarError& error) {
    job.send(Failure{FailureKind::invalid, error.what()});
  } catch (const std::bad_alloc&) {
    job.send(Failure{FailureKind::unavailable, "the root ran out of memory for this request"});
    // The cache may no longer know what the nodes hold.
    forget_cluster();
    recover_(ModelUnavailable("the root is out of memory"));
  } catch (const std::logic_error& error) {
    // A bug that one request has met must not cost the others their server.
    job.send(Failure{FailureKind::internal, error.what()});
  }
}

void Generator::forget_cluster() {
  cache_.forget();
  if (drafter_) drafter_->forget_cluster();
}

void Generator::generate(Job& job, const Request& request) {
  tokens_ = request.prompt;
  scored_ = furthest_loss_ = losses_ = 0;
  may_restore_ = false;
  require_room(job, least_context(request));
  const size_t room = evaluator_.context() - request.prompt.size();
  const size_t max_tokens = std::min(request.max_tokens.value_or(room), room);
  PhaseTimer timer(totals_());
  Picker picker(request, vocabulary_, max_tokens);
  ReplyWriter writer(job, request, vocabulary_.tokenizer(), max_tokens);
  tokens_.reserve(request.prompt.size() + max_tokens);
  open_cache(job, request);
  if (drafter_) drafter_->begin(request.prompt);

  Finish finish{.prompt_tokens = request.prompt.size(), .cached_tokens = cache_.size()};
  PrefillLog prefill_log;
  const auto report_progress = [&] {
    finish.cached_tokens = std::min(finish.cached_tokens, cache_.size());  // a loss empties the cache
    const PrefillProgress progress{finish.prompt_tokens, finish.cached_tokens, cache_.size(),
                                   timer.seconds()};
    if (const auto line = prefill_log.line_for(progress)) spdlog::info("{}", *line);
    if (request.reports_progress) job.send(progress);
  };
  const auto score = [&](std::span<const float> logits) { score_prompt(job, request, logits); };
  Rows rows{.logits = request.scores_prompt ? catch_up(job, 0, report_progress, score)
                                            : catch_up(job, picker.best_logits(), report_progress)};
  report_progress();
  finish.prefill = timer.lap(finish.prompt_tokens - finish.cached_tokens, totals_());
  if (max_tokens == 0) {
    finish.reason = FinishReason::length;
    return job.send(finish);
  }

  while (!job.ended()) {
    const std::span<const float> logits = rows.logits.first(vocabulary_.size());
    check_finite(logits, tokens_.size());
    if (writer.must_end_reasoning()) picker.impose(request.format.end_of_reasoning());
    const Token token = picker.pick(logits);
    const bool was_drafted = !rows.draft.empty() && rows.draft.front() == token;
    finish.accepted_tokens += was_drafted ? 1 : 0;
    std::optional<Logprobs> logprobs;
    if (request.logprobs) logprobs = logprobs_of(logits, token, request.top_logprobs);
    if (const std::optional<FinishReason> reason = writer.write(token, std::move(logprobs))) {
      finish.reason = *reason;
      finish.stop_string = writer.stop_string();
      finish.completion_tokens = writer.count();
      finish.reasoning_tokens = writer.reasoning_count();
      finish.decode = timer.lap(writer.count() - 1, totals_());
      job.send(finish);
      break;
    }
    if (!was_drafted) cache_.accept_up_to(tokens_.size());
    tokens_.push_back(token);
    if (drafter_) drafter_->observe(token);
    if (was_drafted) {
      rows = {rows.draft.subspan(1), rows.logits.subspan(logits.size())};
    } else {
      rows = step(job, request, picker, max_tokens - writer.count());
      finish.drafted_tokens += rows.draft.size();
    }
  }
  cache_.accept_up_to(tokens_.size());
}

// `logits` are those of the latest batch. After a loss, batches come again.
void Generator::score_prompt(Job& job, const Request& request, std::span<const float> logits) {
  const size_t vocab_size = vocabulary_.size();
  const size_t batch_start = cache_.size() - logits.size() / vocab_size;
  if (scored_ == 0) job.send(PromptToken{tokens_[scored_++]});
  for (; scored_ <= cache_.size() && scored_ < tokens_.size(); ++scored_) {
    const std::span<const float> row = logits.subspan((scored_ - 1 - batch_start) * vocab_size, vocab_size);
    check_finite(row, scored_);
    job.send(PromptToken{tokens_[scored_], logprobs_of(row, tokens_[scored_], request.top_logprobs)});
  }
}

// Evaluates the latest token, and a draft of what follows it.
Generator::Rows Generator::step(const Job& job, const Request& request, Picker& picker, size_t tokens_left) {
  if (drafter_ && !job.ended() && tokens_.size() <= evaluator_.context()) {
    const size_t most =
        std::min({tokens_left - 1, evaluator_.batch_size() - 1, evaluator_.context() - tokens_.size()});
    const auto idle = cache_.idle();
    try {
      const std::span<const Token> draft =
          drafter_->propose(picker, std::span(idle).first(request.cache_prompt ? idle.size() : 0), most);
      std::array<Token, max_step_tokens> batch{tokens_.back()};
      std::ranges::copy(draft, batch.begin() + 1);
      const size_t count = 1 + draft.size();
      const StepTotals before = totals_();
      const Rows rows{
          draft, cache_.evaluate(std::span(batch).first(count), count, picker.best_logits(draft.size()))};
      drafter_->record_step(count, (totals_() - before).seconds());
      return rows;
    } catch (const ModelUnavailable& loss) {
      recover(job, loss);
    }
  }
  return {.logits = catch_up(job, picker.best_logits())};
}

// The prompt's last token is always evaluated, for its logits.
void Generator::open_cache(const Job& job, const Request& request) {
  const size_t reusable = request.cache_prompt && !request.scores_prompt ? request.prompt.size() - 1 : 0;
  // Again after a loss, or the prompt would be cached under an earlier request's salt.
  while (!job.ended()) {
    try {
      cache_.open(request.prompt, reusable, request.cache_salt, request.landmarks,
                  [&] { return !job.ended(); });
      may_restore_ = false;
      return;
    } catch (const ModelUnavailable& loss) {
      recover(job, loss);
    }
  }
}

void Generator::require_room(const Job& job, size_t tokens) {
  while (tokens > evaluator_.context()) {
    const std::string lack =
        fmt::format("the nodes that are left hold a context of only {} tokens, and this request needs more",
                    evaluator_.context());
    if (job.ended() || !call_reserves_()) throw ModelUnavailable(lack);
    recover(job, ModelUnavailable(lack));
  }
}

// Evaluates what the KV cache lacks. Returns the last token's logits, unless the job ends first.
std::span<const float> Generator::catch_up(const Job& job, size_t best_logits,
                                           const std::function<void()>& before_batch,
                                           const std::function<void(std::span<const float>)>& on_all_logits) {
  std::span<const float> logits;
  while (cache_.size() < tokens_.size() && !job.ended()) {
    require_room(job, tokens_.size());
    try {
      if (std::exchange(may_restore_, false) && !on_all_logits) {
        cache_.restore(std::span(tokens_).first(tokens_.size() - 1), [&] { return !job.ended(); });
        if (cache_.size() > 0) {
          spdlog::info("{} of them were saved, and are not computed again", cache_.size());
        }
      }
      if (before_batch) before_batch();
      const auto missing = std::span(tokens_).subspan(cache_.size());
      const size_t count =
          std::min({missing.size(), cache_.batch_size(), on_all_logits ? most_scored_tokens : SIZE_MAX});
      const size_t last_row = count == missing.size() ? 1 : 0;
      logits = cache_.evaluate(missing.first(count), on_all_logits ? count : last_row, best_logits);
      if (on_all_logits) on_all_logits(logits);
      logits = logits.last(last_row * vocabulary_.size());
    } catch (const ModelUnavailable& loss) {
      recover(job, loss);
    }
  }
  return logits;
}

void Generator::recover(const Job& job, const ModelUnavailable& loss) {
  if (cache_.size() > furthest_loss_) losses_ = 0;
  furthest_loss_ = std::max(furthest_loss_, cache_.size());
  forget_cluster();
  if (!loss.is_worker_at_fault && ++losses_ == most_losses_without_advance) throw ModelUnavailable(loss);
  recover_(loss);
  may_restore_ = true;
  if (!job.ended()) spdlog::info("replaying the {} tokens of the running request", tokens_.size());
}

}  // namespace bramble
