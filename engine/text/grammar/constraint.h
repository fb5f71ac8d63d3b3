// Which tokens may come next, for a reply to match a grammar.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/text/grammar/grammar.h"
#include "engine/text/grammar/recognizer.h"
#include "engine/text/grammar/token_trie.h"

namespace bramble {

// One per reply, used on one thread. The trie must outlive it.
class Constraint {
 public:
  struct Allowed {
    std::span<const uint64_t> bits;  // token t is bit t % 64 of word t / 64
    size_t count;                    // 0 only if the vocabulary cannot spell what must follow
  };

  // `visible` control tokens count as their text. Other control tokens, and tokens without text, are never
  // allowed, except that end tokens are exactly when the text is complete. With `drops_leading_space`, a
  // space that starts the first token is not part of the text.
  Constraint(std::shared_ptr<const Grammar> grammar, const TokenTrie& trie, std::vector<Token> visible,
             bool drops_leading_space);

  // Valid until the next call of any method.
  Allowed allowed();
  bool allows(Token token);
  // Throws std::logic_error, and changes nothing, if the token is not allowed. An end token adds no text.
  void accept(Token token);
  // Whether the text so far matches; more may still be allowed.
  bool is_complete() const { return is_complete_; }
  // Bytes that must follow whatever is chosen. They may end within a character.
  std::string forced_text(size_t most_bytes);
  // For trying tokens out, once the first is accepted.
  void mark() { mark_ = path_[0]; }
  void return_to_mark() { move_to(mark_); }

 private:
  using State = Recognizer::State;
  struct Mask {
    std::vector<uint64_t> bits;
    size_t count = 0;
  };

  Mask compute_mask();
  void allow_from(std::span<const TokenTrie::Node> nodes, uint64_t* bits);
  State step(size_t depth, uint8_t byte);
  State state_after(std::string_view piece);
  State state_after(Token token);
  void move_to(State state);
  void make_room(size_t depth);

  const TokenTrie* trie_;
  std::vector<Token> visible_;
  Recognizer recognizer_;
  // The state after the text so far, then after each byte being tried. Only these outlive `make_room`.
  std::vector<State> path_;
  State mark_;
  std::unordered_map<State, Mask> masks_;
  bool drops_space_;  // until the first token
  bool is_complete_;
};

}  // namespace bramble
