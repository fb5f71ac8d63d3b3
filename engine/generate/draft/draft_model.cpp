#include "engine/generate/draft/draft_model.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace bramble {

DraftModel::DraftModel(Evaluator& evaluator, std::function<StepTotals()> totals, size_t vocab_size)
    : evaluator_(evaluator),
      totals_(std::move(totals)),
      logits_(vocab_size, std::numeric_limits<float>::lowest()) {}

size_t DraftModel::backlog(std::span<const Token> text, size_t /*settled*/) const {
  return text.end() - std::ranges::mismatch(text.first(text.size() - 1), read_).in1;
}

void DraftModel::measure() {
  const std::array<Token, 1> text{};
  read(text, 1);             // slow, as it touches its memory for the first time
  costs_ = StepCosts(0.05);  // a twentieth of the large model's step, if costs are fixed
  for (int step = 0; step < 3; ++step) read(text, 1);
}

void DraftModel::begin() {
  has_failed_ = false;
  costs_.doubt_level();
}

std::span<const float> DraftModel::read(std::span<const Token> text, size_t settled) try {
  if (const size_t shared = text.size() - backlog(text, settled); shared < read_.size() || read_.empty()) {
    read_.resize(evaluator_.resume(0, 0, shared));
  }
  const std::span<const Token> unread = text.subspan(read_.size());
  const std::span<const Token> tokens = unread.first(std::min(unread.size(), evaluator_.batch_size()));
  if (read_.size() <= settled && read_.size() + tokens.size() > settled) move_checkpoint();
  // The large model may have a few added tokens more.
  batch_.assign(tokens.begin(), tokens.end());
  std::ranges::replace_if(
      batch_, [&](Token token) { return std::cmp_greater_equal(token, evaluator_.vocab_size()); }, 0);

  const StepTotals before = totals_();
  const std::span<const float> logits =
      evaluator_.evaluate(batch_, tokens.size() == unread.size() ? 1 : 0, 0);
  costs_.record(tokens.size(), (totals_() - before).compute_seconds);
  read_.insert(read_.end(), tokens.begin(), tokens.end());

  if (logits.empty()) return {};
  // A damaged model then merely guesses badly.
  std::ranges::transform(logits.first(std::min(logits.size(), logits_.size())), logits_.begin(),
                         [](float logit) { return std::isfinite(logit) ? logit : 0; });
  return logits_;
} catch (const std::runtime_error& error) {
  has_failed_ = true;
  if (std::exchange(last_failure_, error.what()) != error.what()) {
    spdlog::warn("going on without the draft model: {}", error.what());
  }
  return {};
}

// So that a state which cannot be cut can go back after a wrong guess.
void DraftModel::move_checkpoint() {
  if (!evaluator_.cache_room().has_fixed_state() || read_.empty()) return;
  evaluator_.drop_checkpoint(0, std::exchange(checkpoint_, read_.size()));
  evaluator_.checkpoint(0);
}

// Its memory is freed now, so that the next plan can count on it.
void DraftModel::forget() try {
  if (!std::exchange(read_, {}).empty()) evaluator_.resume(0, 0, 0);
} catch (const std::runtime_error&) {
  has_failed_ = true;
}

}  // namespace bramble
