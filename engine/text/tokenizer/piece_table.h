// Every token's raw bytes in one buffer, and the way back from bytes to a token.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/vocabulary.h"

namespace bramble {

constexpr Token no_token = -1;

class PieceTable {
 public:
  explicit PieceTable(const Vocabulary& vocabulary);

  std::string_view piece(Token token) const;
  // Finds only what merging may make: never a control token, nor one of SentencePiece's <0xNN>.
  Token find(std::string_view bytes) const { return slots_[slot_of(bytes)]; }
  // The bytes of the longest that can be found.
  size_t longest() const { return longest_; }

 private:
  size_t slot_of(std::string_view bytes) const;

  std::string bytes_;
  std::vector<size_t> offsets_;  // one more than there are tokens
  std::vector<Token> slots_;     // open addressing; a power of two, at most half full
  size_t longest_ = 0;
};

// Throws ModelError if there is none.
Token required_unknown_token(const Vocabulary& vocabulary);

// SentencePiece writes a space as U+2581.
constexpr std::string_view space_symbol = "\xE2\x96\x81";
void append_with_spaces(std::string& bytes, std::string_view spelling);

}  // namespace bramble
