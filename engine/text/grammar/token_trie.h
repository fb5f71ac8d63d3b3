// A vocabulary arranged so that a grammar can rule out all the tokens with a prefix at once.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

// Immutable, and so thread-safe. It holds the tokens with text that are neither control nor end tokens.
//
// Most tokens are *plain*: a few whole characters that need no escape in a JSON string. They have a trie of
// their own, which inside a string need not be walked.
class TokenTrie {
 public:
  static constexpr size_t max_plain_characters = 32;
  static constexpr size_t max_token_bytes = 1024;  // longer tokens are left out

  // Nodes are in preorder, so a subtree is a run of them.
  struct Node {
    uint32_t subtree_end;
    uint32_t token;  // that ends here; if none, the first bit past a mask
    uint16_t depth;  // bytes before this one
    uint8_t byte;
  };

  // `vocab_size` is the model's, which may differ from the tokenizer's.
  TokenTrie(const Tokenizer& tokenizer, size_t vocab_size);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t vocab_size() const { return vocab_size_; }
  size_t mask_words() const { return (vocab_size_ + 63) / 64; }
  std::span<const Token> end_tokens() const { return end_tokens_; }
  std::span<const Node> plain_nodes() const { return plain_nodes_; }
  std::span<const Node> other_nodes() const { return other_nodes_; }
  // The mask of the plain tokens that have at most so many characters.
  std::span<const uint64_t> plain_mask(size_t characters) const;

 private:
  Tokenizer tokenizer_;
  size_t vocab_size_;
  std::vector<Token> end_tokens_;
  std::vector<Node> plain_nodes_;
  std::vector<Node> other_nodes_;
  std::vector<uint64_t> plain_masks_;  // [0 to max_plain_characters][mask_words]
};

}  // namespace bramble
