// SentencePiece's Unigram as Hugging Face runs it: each word gets the split with the highest sum of scores.
#pragma once

#include <string_view>
#include <vector>

#include "engine/text/tokenizer/character_map.h"
#include "engine/text/tokenizer/piece_table.h"

namespace bramble {

class Unigram {
 public:
  // `pieces` must outlive it. Throws ModelError.
  Unigram(const Vocabulary& vocabulary, const PieceTable& pieces);

  // Appends to `tokens`. Bytes that are not UTF-8 count as U+FFFD.
  void encode(std::string_view text, std::vector<Token>& tokens) const;

 private:
  void encode_word(std::string_view word, std::vector<Token>& last_pieces, std::vector<Token>& tokens) const;

  const PieceTable& pieces_;
  CharacterMap character_map_;
  SpaceRule spaces_;
  std::vector<float> scores_;
  Token unknown_;
  double unknown_score_ = 0;
};

}  // namespace bramble
