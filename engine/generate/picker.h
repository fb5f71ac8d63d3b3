// Picks a reply's tokens: by sampling, within its grammar, unless some are imposed.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "engine/generate/sampler.h"
#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/token_trie.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

// What the pickers of all replies share. Used from one thread.
class PickerVocabulary {
 public:
  PickerVocabulary(Tokenizer tokenizer, size_t size);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t size() const { return size_; }
  std::span<const Token> end_tokens() const { return end_tokens_; }
  // Built at the first call.
  const TokenTrie& trie();

 private:
  Tokenizer tokenizer_;
  size_t size_;
  std::vector<Token> end_tokens_;
  std::optional<TokenTrie> trie_;
};

// The constructor and pick throw InvalidRequest if no token is left to pick.
class Picker {
 public:
  Picker(const Request& request, PickerVocabulary& vocabulary, size_t max_tokens);

  const Tokenizer& tokenizer() const { return vocabulary_.tokenizer(); }

  // Enough for the next pick and `drafted` more. See Evaluator::evaluate.
  size_t best_logits(size_t drafted = 0);
  Token pick(std::span<const float> logits);
  // The next picks spell this text, as far as the grammar allows.
  void impose(std::string_view text);

  // For drafting, after the first pick. These look at what follows the picks and the supposed tokens.
  bool allows(Token token) { return !constraint_ || constraint_->allows(token); }
  // The usual spelling of the text that the grammar forces.
  std::vector<Token> forced_tokens();
  std::optional<Token> preview(std::span<const float> logits) { return sampler_.preview(logits, allowed()); }
  // Goes on as if this allowed token had been picked, until take_back.
  void suppose(Token token);
  void take_back();

 private:
  std::span<const uint64_t> allowed();

  const Request& request_;
  const PickerVocabulary& vocabulary_;
  Sampler sampler_;
  std::unique_ptr<Constraint> constraint_;
  std::deque<Token> imposed_;
  size_t supposed_ = 0;
};

}  // namespace bramble
