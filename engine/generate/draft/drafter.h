// Guesses the next tokens of a reply, and decides how many of them are worth evaluating with the next step.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/generate/draft/guesser.h"
#include "engine/generate/draft/hit_rate.h"
#include "engine/generate/draft/lookup.h"
#include "engine/generate/draft/step_costs.h"
#include "engine/generate/picker.h"

namespace bramble {

// Nothing here can change a reply: a drafted token stands only if the picker picks it.
class Drafter {
 public:
  // `model` may be null.
  explicit Drafter(Guesser* model = nullptr);

  void begin(std::span<const Token> prompt);
  // Takes each token of the reply, and learns from its guesses, whether they were drafted or not.
  void observe(Token token);
  // The draft, of `most` tokens down to none, that promises the most tokens per second. It may copy from the
  // `others`. Valid until the next call. Throws as Guesser::read does.
  std::span<const Token> propose(Picker& picker, std::span<const std::span<const Token>> others, size_t most);
  void record_step(size_t tokens, double seconds) { costs_.record(tokens, seconds); }
  // For when the nodes change.
  void forget_cluster();

 private:
  struct Guess {
    Token token = 0;
    double chance = 0;  // if the guesses before it are right
  };
  // A guess that is still to be settled.
  struct Bet {
    size_t position;
    Token token;
    size_t kind;                       // in rates_
    std::optional<TextPlace> copy_to;  // where a copy will have got to, if it is right
  };
  struct Length {
    size_t tokens;
    double speed;  // against steps of one token
  };

  void guess_ahead(Picker& picker, size_t most);
  Guess guess_next(Picker& picker, size_t most);
  Guess guess_by_lookup(Picker& picker);
  Guess guess_by_grammar(Picker& picker);
  Guess guess_by_model(Picker& picker, Guess other, size_t most);
  Guess bet_on(Token token, size_t kind, std::optional<TextPlace> copy_to = {});
  Length best_length(size_t most, double further_chance = 0, double further_cost = 0) const;

  Guesser* model_;
  StepCosts costs_;
  std::vector<HitRate> rates_;  // by kind of guess
  std::vector<Token> text_;     // the prompt and the reply; during propose, the guesses too
  std::optional<TextPlace> copied_to_;
  double forgone_ = 0;  // what the draft model would have saved, had it not been behind; in steps

  // Of the latest proposal
  std::vector<std::span<const Token>> texts_;
  std::vector<Token> guesses_;
  std::vector<double> chances_;
  std::vector<Bet> bets_;
  size_t first_position_ = 0;
  std::optional<TextPlace> guessed_to_;
  double spent_ = 0;  // on the draft model, in steps
  bool may_ask_model_ = false;
};

}  // namespace bramble
