// BERT's tokenizer: it cleans a text, splits it at white space and punctuation, and covers each word with the
// longest pieces from the left.
#pragma once

#include <string_view>
#include <vector>

#include "engine/text/tokenizer/piece_table.h"

namespace bramble {

class WordPiece {
 public:
  // `pieces` must outlive it. Throws ModelError.
  WordPiece(const Vocabulary& vocabulary, const PieceTable& pieces);

  // Appends to `tokens`. Bytes that are not UTF-8 are dropped, like control characters.
  void encode(std::string_view text, std::vector<Token>& tokens) const;

 private:
  class Word;

  void add_character(char32_t code, Word& word) const;

  const PieceTable& pieces_;
  TextRules rules_;
  Token unknown_;
};

}  // namespace bramble
