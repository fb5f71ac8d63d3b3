#include "engine/text/tokenizer/piece_table.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <functional>

#include "engine/formats/byte_spelling.h"
#include "engine/io/model_error.h"

namespace bramble {
namespace {

bool append_byte_token(std::string& bytes, std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return false;
  unsigned byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return false;
  bytes += static_cast<char>(byte);
  return true;
}

void append_piece(std::string& bytes, std::string_view spelling, TokenKind kind,
                  TokenizerAlgorithm algorithm) {
  if (kind == TokenKind::unused) return;
  if (kind == TokenKind::byte && append_byte_token(bytes, spelling)) return;
  const bool special = kind == TokenKind::control || kind == TokenKind::unknown;
  if ((has_sentencepiece_spelling(algorithm) || algorithm == TokenizerAlgorithm::unigram) && !special) {
    append_with_spaces(bytes, spelling);
  } else if (algorithm == TokenizerAlgorithm::wordpiece && !special && spelling.starts_with(space_symbol)) {
    // llama.cpp's converter marks an added token too, though that is matched anywhere in a text.
    bytes.append(kind == TokenKind::user_defined ? "" : " ").append(spelling.substr(space_symbol.size()));
  } else if (algorithm == TokenizerAlgorithm::byte_level_bpe && !special && kind != TokenKind::user_defined) {
    append_unspelled(bytes, spelling);
  } else {
    bytes += spelling;
  }
}

}  // namespace

void append_with_spaces(std::string& bytes, std::string_view spelling) {
  for (size_t at = 0; (at = spelling.find(space_symbol)) != std::string_view::npos;) {
    bytes += spelling.substr(0, at);
    bytes += ' ';
    spelling.remove_prefix(at + space_symbol.size());
  }
  bytes += spelling;
}

Token required_unknown_token(const Vocabulary& vocabulary) {
  const auto found = std::ranges::find(vocabulary.kinds, TokenKind::unknown);
  if (found == vocabulary.kinds.end()) throw ModelError("the vocabulary has no token for unknown text");
  return static_cast<Token>(found - vocabulary.kinds.begin());
}

PieceTable::PieceTable(const Vocabulary& vocabulary)
    : slots_(std::bit_ceil(2 * vocabulary.tokens.size() + 1), no_token) {
  offsets_.reserve(vocabulary.tokens.size() + 1);
  offsets_.push_back(0);
  for (size_t i = 0; i < vocabulary.tokens.size(); ++i) {
    const std::string& spelling = vocabulary.tokens[i];
    append_piece(bytes_, spelling, vocabulary.kinds[i], vocabulary.algorithm);
    offsets_.push_back(bytes_.size());

    // A token spelled with a real space is out of reach where text is spelled with a stand-in.
    const bool reachable =
        vocabulary.algorithm == TokenizerAlgorithm::scored_bytes || spelling.find(' ') == std::string::npos;
    // Gemma 3's runs of U+2581 are added tokens, which a run of spaces reaches by merging.
    const bool mergeable = vocabulary.kinds[i] == TokenKind::normal ||
                           (vocabulary.kinds[i] == TokenKind::user_defined &&
                            vocabulary.algorithm == TokenizerAlgorithm::character_bpe);
    const auto token = static_cast<Token>(i);
    if (!mergeable || !reachable) continue;
    slots_[slot_of(piece(token))] = token;
    longest_ = std::max(longest_, piece(token).size());
  }
  bytes_.shrink_to_fit();
}

std::string_view PieceTable::piece(Token token) const {
  const auto index = static_cast<size_t>(token);
  if (token < 0 || index + 1 >= offsets_.size()) return {};
  return std::string_view(bytes_).substr(offsets_[index], offsets_[index + 1] - offsets_[index]);
}

size_t PieceTable::slot_of(std::string_view bytes) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(bytes) & mask;
  while (slots_[slot] != no_token && piece(slots_[slot]) != bytes) slot = (slot + 1) & mask;
  return slot;
}

}  // namespace bramble
