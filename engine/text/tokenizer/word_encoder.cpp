#include "engine/text/tokenizer/word_encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "engine/formats/byte_spelling.h"
#include "engine/io/model_error.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

// Merging takes some 50 bytes for each symbol. Only a run such as "aaaa..." is ever cut by this.
constexpr size_t max_stretch_symbols = size_t{1} << 18;

constexpr auto merges_later = [](const WordEncoder::Candidate& a, const WordEncoder::Candidate& b) {
  return a.cost != b.cost ? a.cost > b.cost : a.left > b.left;
};

}  // namespace

WordEncoder::WordEncoder(const Vocabulary& vocabulary, const PieceTable& pieces, bool start_from_characters)
    : pieces_(pieces), algorithm_(vocabulary.algorithm), start_from_characters_(start_from_characters) {
  if (merges_by_rank(algorithm_)) {
    read_merges(vocabulary);
  } else {
    scores_ = vocabulary.scores;
    if (scores_.size() != vocabulary.tokens.size()) {
      throw ModelError(fmt::format("the vocabulary has {} tokens but {} scores", vocabulary.tokens.size(),
                                   scores_.size()));
    }
    if (std::any_of(scores_.begin(), scores_.end(), [](float score) { return std::isnan(score); })) {
      throw ModelError("the vocabulary has a score that is not a number");
    }
  }

  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    byte_tokens_[byte] = pieces.find(std::string(1, static_cast<char>(byte)));
  }
  for (size_t i = 0; i < vocabulary.kinds.size(); ++i) {
    const auto token = static_cast<Token>(i);
    const std::string_view piece = pieces.piece(token);
    for (size_t at = 1; at < piece.size(); ++at) {
      follows_[static_cast<unsigned char>(piece[at - 1])].set(static_cast<unsigned char>(piece[at]));
    }
    if (vocabulary.kinds[i] == TokenKind::unknown && unknown_ == no_token) unknown_ = token;
    if (vocabulary.kinds[i] != TokenKind::byte || piece.size() != 1) continue;
    Token& byte_token = byte_tokens_[static_cast<unsigned char>(piece[0])];
    if (byte_token == no_token) byte_token = token;
  }
}

void WordEncoder::read_merges(const Vocabulary& vocabulary) {
  merges_.reserve(vocabulary.merges.size());
  first_merge_.assign(vocabulary.tokens.size() + 1, 0);
  const auto append = has_sentencepiece_spelling(algorithm_) ? append_with_spaces : append_unspelled;
  std::string bytes;
  for (size_t rank = 0; rank < vocabulary.merges.size(); ++rank) {
    const std::string_view line = vocabulary.merges[rank];
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos) {
      throw ModelError(fmt::format("merge {} of the vocabulary is not a pair of tokens", rank));
    }
    bytes.clear();
    append(bytes, line.substr(0, space));
    const size_t left_size = bytes.size();
    append(bytes, line.substr(space + 1));
    const std::string_view joined = bytes;
    const Merge merge{pieces_.find(joined.substr(0, left_size)), pieces_.find(joined.substr(left_size)),
                      pieces_.find(joined), static_cast<uint32_t>(rank)};
    // Such a merge involves an added token, which text reaches only by matching it whole.
    if (merge.left == no_token || merge.right == no_token || merge.joined == no_token) continue;
    merges_.push_back(merge);
    ++first_merge_[static_cast<size_t>(merge.left) + 1];
  }
  std::sort(merges_.begin(), merges_.end(), [](const Merge& a, const Merge& b) {
    return std::tie(a.left, a.right, a.rank) < std::tie(b.left, b.right, b.rank);
  });
  std::partial_sum(first_merge_.begin(), first_merge_.end(), first_merge_.begin());
}

void WordEncoder::encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const {
  bool after_unknown = false;
  for (size_t begin = 0; begin < word.size();) {
    begin = cut(word, begin, scratch.symbols);
    merge(word, scratch);
    for (const Symbol& symbol : scratch.symbols) {
      if (symbol.size == 0) continue;
      if (symbol.token != no_token) {
        tokens.push_back(symbol.token);
      } else {
        spell_out(word.substr(symbol.begin, symbol.size), tokens);
      }
      // SentencePiece gives one unknown token for a run of unknown characters.
      const bool unknown = symbol.token == no_token && unknown_ != no_token && tokens.back() == unknown_;
      if (unknown && after_unknown && has_sentencepiece_spelling(algorithm_)) tokens.pop_back();
      after_unknown = unknown;
    }
  }
}

void WordEncoder::merge(std::string_view word, Scratch& scratch) const {
  auto& [symbols, heap] = scratch;
  for (size_t i = 0; i < symbols.size(); ++i) offer_pair(word, static_cast<int32_t>(i), scratch);

  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), merges_later);
    const Candidate best = heap.back();
    heap.pop_back();
    Symbol& left = symbols[best.left];
    if (left.size == 0 || left.next < 0 || left.size + symbols[left.next].size != best.size) continue;
    Symbol& right = symbols[left.next];
    left.size = best.size;
    left.token = best.token;
    left.next = right.next;
    right.size = 0;
    if (left.next >= 0) symbols[left.next].previous = best.left;
    offer_pair(word, left.previous, scratch);
    offer_pair(word, best.left, scratch);
  }
}

// Makes symbols of one stretch, and returns its end: two bytes that no token has side by side, so that no
// merge could cross it. To SentencePiece a whole text is one word.
size_t WordEncoder::cut(std::string_view word, size_t begin, std::vector<Symbol>& symbols) const {
  const auto byte_at = [&](size_t offset) { return static_cast<unsigned char>(word[offset]); };
  symbols.clear();
  for (size_t size = 0; begin < word.size() && symbols.size() < max_stretch_symbols; begin += size) {
    size = start_from_characters_ ? read_utf8(word, begin).size : 1;
    Token token = start_from_characters_ ? pieces_.find(word.substr(begin, size)) : no_token;
    if (token == no_token && !has_sentencepiece_spelling(algorithm_)) {
      size = 1;
      token = byte_tokens_[byte_at(begin)];
    }
    // Hugging Face drops a byte that has no token before it merges, so the byte's neighbours may join.
    if (token == no_token && algorithm_ == TokenizerAlgorithm::byte_level_bpe && unknown_ == no_token) {
      continue;
    }
    if (!symbols.empty() &&
        !follows_[byte_at(symbols.back().begin + symbols.back().size - 1)][byte_at(begin)]) {
      break;
    }
    const auto index = static_cast<int32_t>(symbols.size());
    symbols.push_back(
        {static_cast<uint32_t>(begin), static_cast<uint32_t>(size), token, index - 1, index + 1});
  }
  if (!symbols.empty()) symbols.back().next = -1;
  return begin;
}

void WordEncoder::offer_pair(std::string_view word, int32_t left, Scratch& scratch) const {
  if (left < 0 || scratch.symbols[left].next < 0) return;
  const Symbol& first = scratch.symbols[left];
  const Symbol& second = scratch.symbols[first.next];
  Candidate candidate{.left = left, .size = first.size + second.size};

  if (merges_by_rank(algorithm_)) {
    if (first.token == no_token) return;
    const auto end = merges_.begin() + first_merge_[first.token + 1];
    const auto merge = std::partition_point(merges_.begin() + first_merge_[first.token], end,
                                            [&](const Merge& other) { return other.right < second.token; });
    if (merge == end || merge->right != second.token) return;
    candidate.token = merge->joined;
    candidate.cost = static_cast<float>(merge->rank);
  } else {
    candidate.token = pieces_.find(word.substr(first.begin, candidate.size));
    if (candidate.token == no_token) return;
    candidate.cost = -scores_[candidate.token];
  }
  scratch.heap.push_back(candidate);
  std::push_heap(scratch.heap.begin(), scratch.heap.end(), merges_later);
}

// A character with no token becomes its bytes' tokens, else the unknown token, else nothing.
void WordEncoder::spell_out(std::string_view bytes, std::vector<Token>& tokens) const {
  const auto token_of = [&](char byte) { return byte_tokens_[static_cast<unsigned char>(byte)]; };
  if (std::all_of(bytes.begin(), bytes.end(), [&](char byte) { return token_of(byte) != no_token; })) {
    for (const char byte : bytes) tokens.push_back(token_of(byte));
  } else if (unknown_ != no_token) {
    tokens.push_back(unknown_);
  }
}

}  // namespace bramble
