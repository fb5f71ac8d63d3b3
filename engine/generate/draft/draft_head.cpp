#include "engine/generate/draft/draft_head.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace bramble {
namespace {

constexpr double fixed_guess_seconds = 0.05;  // see StepCosts
// More than the usual top_k. With other settings, a guess is only less likely to be right.
constexpr size_t best_logits_of_guess = 64;
constexpr size_t least_guessed_vocabulary = 32768;
constexpr size_t recent_tokens = 512;

}  // namespace

DraftHead::DraftHead(Guess guess, std::function<StepTotals()> totals, size_t vocab_size)
    : guess_(std::move(guess)), totals_(std::move(totals)), costs_(fixed_guess_seconds), logits_(vocab_size) {
  recent_.reserve(recent_tokens);
}

void DraftHead::begin() {
  settled_ = 0;
  costs_.doubt_level();
}

void DraftHead::forget() {
  settled_ = 0;
  costs_ = StepCosts(fixed_guess_seconds);
}

size_t DraftHead::backlog(std::span<const Token> text, size_t settled) const {
  return text.size() - (settled == settled_ ? read_ : settled - 1);
}

// The output matrix is most of a guess's cost. Tokens are numbered roughly from common to rare, so a guess
// reads only as many of its rows as cover 19 in 20 of the latest tokens, in whatever language those are.
size_t DraftHead::vocabulary_for(std::span<const Token> text) {
  text = text.last(std::min(text.size(), recent_tokens));
  recent_.assign(text.begin(), text.end());
  const auto bar = recent_.begin() + std::ssize(recent_) * 19 / 20;
  std::ranges::nth_element(recent_, bar);
  return std::min(std::max(static_cast<size_t>(*bar) + 1, least_guessed_vocabulary), logits_.size());
}

std::span<const float> DraftHead::read(std::span<const Token> text, size_t settled) {
  read_ = text.size() - backlog(text, settled);
  settled_ = settled;
  for (; read_ + 1 < text.size(); ++read_) guess_(text[read_], read_ + 1 - settled, 0, 0);

  const size_t vocabulary = vocabulary_for(text);
  const StepTotals before = totals_();
  const std::span<const float> logits =
      guess_(text.back(), ++read_ - settled, vocabulary, best_logits_of_guess);
  costs_.record(1, (totals_() - before).seconds());
  // A damaged head then merely guesses badly.
  const auto rest = std::ranges::transform(logits.first(vocabulary), logits_.begin(),
                                           [](float logit) { return std::isfinite(logit) ? logit : 0; });
  std::fill(rest.out, logits_.end(), std::numeric_limits<float>::lowest());
  return logits_;
}

}  // namespace bramble
