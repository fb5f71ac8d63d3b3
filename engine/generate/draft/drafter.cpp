#include "engine/generate/draft/drafter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/generate/logprobs.h"

namespace bramble {
namespace {

// Each kind of guess has a hit rate of its own. The usual rates matter only until some are measured.
constexpr auto longest_match_of_class = std::to_array<size_t>({1, 2, 3, 5, 8, 15, max_match_length});
constexpr auto usual_match_rates = std::to_array<double>({0.15, 0.3, 0.45, 0.6, 0.72, 0.85, 0.93});
constexpr size_t confidence_classes = 5;

constexpr size_t sole_match = 0;
constexpr size_t contested_match = sole_match + usual_match_rates.size();
constexpr size_t resumed_match = contested_match + usual_match_rates.size();
constexpr size_t forced_token = resumed_match + usual_match_rates.size();
constexpr size_t last_forced_token = forced_token + 1;  // which may merge with what follows
constexpr size_t any_model_guess = last_forced_token + 1;
constexpr size_t lone_model_guess = any_model_guess + 1;
constexpr size_t seconded_model_guess = lone_model_guess + confidence_classes;
constexpr size_t guess_kinds = seconded_model_guess + confidence_classes;

constexpr double rate_memory_per_token = 0.998;
constexpr double rate_memory_per_request = 0.5;
constexpr double hopeless_chance = 0.03;
constexpr size_t shortest_copy = 4;  // tokens

std::vector<HitRate> usual_rates() {
  std::vector<HitRate> rates(guess_kinds);
  for (size_t i = 0; i < usual_match_rates.size(); ++i) {
    rates[sole_match + i] = HitRate(usual_match_rates[i]);
    rates[contested_match + i] = HitRate(0.6 * usual_match_rates[i]);
    rates[resumed_match + i] = HitRate(std::lerp(usual_match_rates[i], 1.0, 0.3));
  }
  rates[forced_token] = HitRate(0.95);
  rates[last_forced_token] = HitRate(0.5);
  rates[any_model_guess] = HitRate(0.7);
  for (size_t i = 0; i < confidence_classes; ++i) {
    const double confidence = (static_cast<double>(i) + 0.5) / confidence_classes;
    rates[lone_model_guess + i] = HitRate(std::lerp(confidence, 1.0, 0.2));
    rates[seconded_model_guess + i] = HitRate(std::lerp(confidence, 1.0, 0.4));
  }
  return rates;
}

size_t kind_of(const Match& match) {
  const size_t length_class =
      std::ranges::lower_bound(longest_match_of_class, match.length) - longest_match_of_class.begin();
  if (match.resumes) return resumed_match + length_class;
  return (match.is_contested ? contested_match : sole_match) + length_class;
}

}  // namespace

Drafter::Drafter(Guesser* model) : model_(model), rates_(usual_rates()) {}

void Drafter::begin(std::span<const Token> prompt) {
  text_.assign(prompt.begin(), prompt.end());
  bets_.clear();
  copied_to_.reset();
  forgone_ = 0;
  for (HitRate& rate : rates_) rate.fade(rate_memory_per_request);
  costs_.doubt_level();
  if (model_ != nullptr) model_->begin();
}

void Drafter::forget_cluster() {
  costs_ = StepCosts();
  if (model_ != nullptr) model_->forget();
}

void Drafter::observe(Token token) {
  for (HitRate& rate : rates_) rate.fade(rate_memory_per_token);
  for (const Bet& bet : bets_) {
    if (bet.position != text_.size()) continue;
    rates_[bet.kind].record(bet.token == token);
    if (bet.token == token && bet.copy_to) copied_to_ = bet.copy_to;
  }
  // Later bets were made on this guess being right.
  const size_t index = text_.size() - first_position_;
  if (index >= guesses_.size() || guesses_[index] != token) bets_.clear();
  text_.push_back(token);
}

std::span<const Token> Drafter::propose(Picker& picker, std::span<const std::span<const Token>> others,
                                        size_t most) {
  most = std::min(most, max_step_tokens - 1);
  costs_.age();
  if (model_ != nullptr) model_->costs().age();
  texts_.resize(1);
  texts_.insert(texts_.end(), others.begin(), others.end());
  guesses_.clear();
  chances_.clear();
  bets_.clear();
  first_position_ = text_.size();
  guessed_to_ = copied_to_;
  spent_ = 0;
  may_ask_model_ = model_ != nullptr && costs_.is_measured();

  const auto take_back = [&] {
    picker.take_back();
    text_.resize(first_position_);
  };
  try {
    guess_ahead(picker, most);
  } catch (const ModelUnavailable&) {
    take_back();
    throw;
  }
  take_back();
  return std::span(guesses_).first(best_length(guesses_.size()).tokens);
}

void Drafter::guess_ahead(Picker& picker, size_t most) {
  double reach = 1;  // the chance that all guesses so far are right
  while (guesses_.size() < most && reach > hopeless_chance) {
    const Guess guess = guess_next(picker, most);
    // Nothing follows an end token, so evaluating it would gain nothing.
    if (guess.chance == 0 || picker.tokenizer().is_end(guess.token)) break;
    picker.suppose(guess.token);
    text_.push_back(guess.token);
    guesses_.push_back(guess.token);
    chances_.push_back(guess.chance);
    reach *= guess.chance;
  }
}

Drafter::Guess Drafter::guess_next(Picker& picker, size_t most) {
  const Guess free_guess =
      std::ranges::max({guess_by_lookup(picker), guess_by_grammar(picker)}, {}, &Guess::chance);
  if (!may_ask_model_ || !model_->can_read(text_)) return free_guess;
  return std::ranges::max(guess_by_model(picker, free_guess, most), free_guess, {}, &Guess::chance);
}

Drafter::Guess Drafter::guess_by_lookup(Picker& picker) {
  texts_[0] = text_;
  const std::optional<Match> match = find_match(texts_, guessed_to_);
  if (!match || !picker.allows(match->next)) return {};
  if (match->length < shortest_copy && !match->resumes) return bet_on(match->next, kind_of(*match));
  guessed_to_ = TextPlace{match->place.text, match->place.offset + 1};
  return bet_on(match->next, kind_of(*match), guessed_to_);
}

Drafter::Guess Drafter::guess_by_grammar(Picker& picker) {
  const std::vector<Token> forced = picker.forced_tokens();
  if (forced.empty() || !picker.allows(forced[0])) return {};
  return bet_on(forced[0], forced.size() > 1 ? forced_token : last_forced_token);
}

Drafter::Guess Drafter::guess_by_model(Picker& picker, Guess other, size_t most) {
  const StepCosts& costs = model_->costs();
  const double cost = costs.is_measured() ? costs.low_seconds() / costs_.seconds() : 0;
  const double chance = rates_[any_model_guess].chance();
  const double gain = best_length(most, chance, cost).speed / best_length(guesses_.size()).speed - 1;
  if (gain <= 0 || other.chance > chance - cost) return {};

  // Catching up, as on a long prompt, is lost work if the reply soon ends. So it waits until staying behind
  // has cost as much, which at worst doubles the price.
  const double lag = static_cast<double>(model_->backlog(text_, first_position_)) - 2;
  const double seconds_per_token = costs.seconds() * costs.relative(max_step_tokens) / max_step_tokens;
  const bool is_due = lag * seconds_per_token / costs_.seconds() <= forgone_ + gain;
  const std::span<const float> logits =
      is_due ? model_->read(text_, first_position_) : std::span<const float>();
  if (logits.empty()) {
    forgone_ += gain;
    may_ask_model_ = false;
    return {};
  }
  forgone_ = 0;
  spent_ += cost;

  // With the reply's own settings and random number, a model that agrees draws the same token.
  const std::optional<Token> token = picker.preview(logits);
  if (!token) return {};
  const double confidence = std::exp(logprobs_of(logits, *token, 0).chosen);
  const size_t confidence_class =
      std::min(static_cast<size_t>(confidence * confidence_classes), confidence_classes - 1);
  const bool is_seconded = other.chance > 0 && other.token == *token;
  bet_on(*token, any_model_guess);
  return bet_on(*token, (is_seconded ? seconded_model_guess : lone_model_guess) + confidence_class);
}

Drafter::Guess Drafter::bet_on(Token token, size_t kind, std::optional<TextPlace> copy_to) {
  bets_.push_back({text_.size(), token, kind, copy_to});
  return {token, rates_[kind].chance()};
}

// Guesses beyond those made so far would each have `further_chance`, and cost `further_cost` steps to make.
Drafter::Length Drafter::best_length(size_t most, double further_chance, double further_cost) const {
  double reach = 1;     // the chance that all are right
  double expected = 1;  // tokens that the step yields
  double spent = spent_;
  Length best{0, 1 / (1 + spent)};
  for (size_t tokens = 1; tokens <= most; ++tokens) {
    const bool is_made = tokens <= chances_.size();
    reach *= is_made ? chances_[tokens - 1] : further_chance;
    spent += is_made ? 0 : further_cost;
    expected += reach;
    const double speed = expected / (costs_.relative(tokens + 1) + spent);
    if (speed > best.speed) best = {tokens, speed};
  }
  return best;
}

}  // namespace bramble
