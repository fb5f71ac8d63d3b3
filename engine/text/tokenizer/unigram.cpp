#include "engine/text/tokenizer/unigram.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/io/model_error.h"
#include "engine/text/tokenizer/normalize.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

// Bounds the work for each byte of text. SentencePiece's own pieces have at most 16 characters.
constexpr size_t max_unigram_piece_bytes = 127;

}  // namespace

Unigram::Unigram(const Vocabulary& vocabulary, const PieceTable& pieces)
    : pieces_(pieces),
      character_map_(vocabulary.text_rules.character_map),
      spaces_(vocabulary.text_rules.spaces),
      scores_(vocabulary.scores),
      unknown_(required_unknown_token(vocabulary)) {
  if (scores_.size() != vocabulary.tokens.size()) {
    throw ModelError(
        fmt::format("the vocabulary has {} tokens but {} scores", vocabulary.tokens.size(), scores_.size()));
  }
  if (pieces.longest() > max_unigram_piece_bytes) {
    throw ModelError(fmt::format("the vocabulary has a token of {} bytes; Unigram's may have at most {}",
                                 pieces.longest(), max_unigram_piece_bytes));
  }
  for (size_t id = 0; id < scores_.size(); ++id) {
    if (vocabulary.kinds[id] == TokenKind::normal) {
      unknown_score_ = std::min<double>(unknown_score_, scores_[id]);
    }
  }
  unknown_score_ -= 10;  // SentencePiece's penalty
}

// Viterbi's search. Of equal sums, the one whose last piece is the longest wins.
void Unigram::encode_word(std::string_view word, std::vector<Token>& last_pieces,
                          std::vector<Token>& tokens) const {
  // last_pieces[i] ends the best split of the first i bytes. Its sum is needed only as far back as a piece
  // reaches, so the sums lie in a ring.
  constexpr size_t ring = max_unigram_piece_bytes + 1;
  double sums[ring];
  sums[0] = 0;
  last_pieces.assign(word.size() + 1, no_token);
  for (size_t start = 0; start < word.size();) {
    const size_t next = start + read_utf8(word, start).size;
    const size_t furthest = std::max(next, std::min(word.size(), start + pieces_.longest()));
    for (size_t end = next; end <= furthest; ++end) {
      if (end < word.size() && !starts_character(word[end])) continue;
      const Token piece = pieces_.find(word.substr(start, end - start));
      if (piece == no_token && end != next) continue;
      const double sum = sums[start % ring] + (piece == no_token ? unknown_score_ : scores_[piece]);
      if (last_pieces[end] != no_token && sum <= sums[end % ring]) continue;
      sums[end % ring] = sum;
      last_pieces[end] = piece == no_token ? unknown_ : piece;
    }
    start = next;
  }
  const size_t first = tokens.size();
  for (size_t end = word.size(); end > 0;) {
    const Token piece = last_pieces[end];
    const bool continues_unknown = piece == unknown_ && tokens.size() > first && tokens.back() == unknown_;
    if (!continues_unknown) tokens.push_back(piece);
    end = piece == unknown_ ? previous_character(word, end) : end - pieces_.piece(piece).size();
  }
  std::reverse(tokens.begin() + static_cast<ptrdiff_t>(first), tokens.end());
}

void Unigram::encode(std::string_view text, std::vector<Token>& tokens) const {
  std::string mapped = character_map_.apply(repair_utf8(text));
  if (spaces_ == SpaceRule::trimmed) mapped.resize(trim_end(mapped).size());
  std::string word;  // starts with a space, which is how pieces have U+2581
  std::vector<Token> last_pieces;
  const auto start_word = [&](std::string_view start) {
    encode_word(word, last_pieces, tokens);
    word = start;
  };
  for (size_t offset = 0; offset < mapped.size();) {
    const Utf8Character character = read_utf8(mapped, offset);
    if (spaces_ == SpaceRule::between_words && is_white_space(character.code)) {
      start_word("");
    } else if (character.code == ' ') {
      if (offset == 0 || mapped[offset - 1] != ' ') start_word(" ");
    } else if (character.code == U'\u2581') {
      start_word(" ");
    } else {
      word.append(word.empty() ? " " : "").append(mapped, offset, character.size);
    }
    offset += character.size;
  }
  start_word("");
}

}  // namespace bramble
