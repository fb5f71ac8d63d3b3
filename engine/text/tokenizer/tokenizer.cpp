#include "engine/text/tokenizer/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "engine/io/model_error.h"
#include "engine/text/tokenizer/added_tokens.h"
#include "engine/text/tokenizer/normalize.h"
#include "engine/text/tokenizer/piece_table.h"
#include "engine/text/tokenizer/pre_tokenizer.h"
#include "engine/text/tokenizer/unigram.h"
#include "engine/text/tokenizer/word_encoder.h"
#include "engine/text/tokenizer/wordpiece.h"

namespace bramble {
namespace {

constexpr size_t max_text_bytes = size_t{1} << 29;  // NFC may triple it, and a word is indexed in 31 bits

void check(const Vocabulary& vocabulary) {
  const size_t size = vocabulary.tokens.size();
  if (size == 0) throw ModelError("the vocabulary has no tokens");
  if (vocabulary.kinds.size() != size) {
    throw ModelError(
        fmt::format("the vocabulary has {} tokens but {} token types", size, vocabulary.kinds.size()));
  }
  for (const std::optional<Token>& token : {vocabulary.bos, vocabulary.eos}) {
    if (token && static_cast<size_t>(*token) >= size) {
      throw ModelError(fmt::format("the vocabulary has {} tokens but names {} as BOS or EOS", size, *token));
    }
  }
}

std::optional<PreTokenizer> pre_tokenizer_of(const Vocabulary& vocabulary) {
  if (has_sentencepiece_spelling(vocabulary.algorithm) || is_of_encoders(vocabulary.algorithm)) {
    return std::nullopt;
  }
  if (vocabulary.algorithm == TokenizerAlgorithm::scored_bytes && vocabulary.pre_tokenizer.empty()) {
    return std::nullopt;
  }
  return PreTokenizer(vocabulary.pre_tokenizer);
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(const Vocabulary& vocabulary)
      : algorithm(vocabulary.algorithm),
        pre_tokenizer(pre_tokenizer_of(vocabulary)),
        pieces(vocabulary),
        added(vocabulary, pieces),
        kinds(vocabulary.kinds),
        end_tokens(vocabulary.end_tokens),
        suppressed_tokens(vocabulary.suppressed_tokens),
        bos(vocabulary.bos),
        add_bos(vocabulary.add_bos),
        space_prefix(pre_tokenizer ? SpacePrefix::none : vocabulary.space_prefix) {
    if (is_of_encoders(algorithm)) space_prefix = SpacePrefix::every_fragment;
    if (algorithm == TokenizerAlgorithm::wordpiece) {
      wordpiece.emplace(vocabulary, pieces);
    } else if (algorithm == TokenizerAlgorithm::unigram) {
      unigram.emplace(vocabulary, pieces);
    } else {
      words.emplace(vocabulary, pieces, /*start_from_characters=*/!pre_tokenizer);
    }
  }

  // No control token may touch a byte in `marks`.
  std::vector<Token> encode(std::string_view text, std::span<const MarkedText::Range> marks) const {
    if (text.size() > max_text_bytes) throw std::length_error("the text is too long to tokenize");
    std::vector<Token> tokens;
    WordEncoder::Scratch scratch;
    size_t plain_begin = 0;
    for (size_t at = 0; at < text.size();) {
      while (!marks.empty() && marks.front().end <= at) marks = marks.subspan(1);
      const size_t next_mark = marks.empty() ? text.size() : std::max(marks.front().begin, at);
      const AddedTokens::Entry* entry = added.match(text.substr(at), next_mark - at);
      if (entry == nullptr) {
        ++at;
        continue;
      }
      const std::string_view before = text.substr(plain_begin, at - plain_begin);
      const std::string_view after = text.substr(at + entry->text.size());
      encode_plain(entry->strips_before ? trim_end(before) : before, plain_begin == 0, scratch, tokens);
      tokens.push_back(entry->token);
      plain_begin = at = text.size() - (entry->strips_after ? trim_start(after) : after).size();
    }
    encode_plain(text.substr(plain_begin), plain_begin == 0, scratch, tokens);
    return tokens;
  }

  bool needs_space(std::string_view fragment, bool starts_text) const {
    if (space_prefix == SpacePrefix::none) return false;
    if (space_prefix == SpacePrefix::every_fragment) return true;
    if (fragment.starts_with(' ') || fragment.starts_with(space_symbol)) return false;
    return space_prefix == SpacePrefix::always || starts_text;
  }

  void encode_plain(std::string_view text, bool starts_text, WordEncoder::Scratch& scratch,
                    std::vector<Token>& tokens) const {
    if (text.empty()) return;
    if (wordpiece) return wordpiece->encode(text, tokens);
    if (unigram) return unigram->encode(text, tokens);
    if (pre_tokenizer) {
      pre_tokenizer->split(text, [&](std::string_view word) {
        const Token whole = pre_tokenizer->takes_whole_words() ? pieces.find(word) : no_token;
        if (whole != no_token) {
          tokens.push_back(whole);
        } else {
          words->encode(word, scratch, tokens);
        }
      });
      return;
    }
    std::string word = needs_space(text, starts_text) ? " " : "";
    if (has_sentencepiece_spelling(algorithm)) {
      append_with_spaces(word, text);
    } else {
      word += text;
    }
    words->encode(word, scratch, tokens);
  }

  TokenizerAlgorithm algorithm;
  std::optional<PreTokenizer> pre_tokenizer;
  PieceTable pieces;
  AddedTokens added;
  std::optional<WordEncoder> words;  // one of these three
  std::optional<WordPiece> wordpiece;
  std::optional<Unigram> unigram;
  std::vector<TokenKind> kinds;
  std::vector<Token> end_tokens;
  std::vector<Token> suppressed_tokens;
  std::optional<Token> bos;
  bool add_bos;
  SpacePrefix space_prefix;
};

Tokenizer::Tokenizer(const Vocabulary& vocabulary) {
  check(vocabulary);
  parts_ = std::make_shared<Parts>(vocabulary);
}

std::vector<Token> Tokenizer::encode(std::string_view text, SpecialTokens special) const {
  const MarkedText::Range everything{0, text.size()};
  return parts_->encode(text, std::span(&everything, special == SpecialTokens::as_text ? 1 : 0));
}

std::vector<Token> Tokenizer::encode(const MarkedText& text) const {
  return parts_->encode(text.text(), text.marks());
}

void Tokenizer::add_bos(std::vector<Token>& tokens) const {
  if (!parts_->add_bos || !bos()) return;
  if (tokens.empty() || tokens.front() != *bos()) tokens.insert(tokens.begin(), *bos());
}

std::string_view Tokenizer::piece(Token token) const {
  return parts_->pieces.piece(token);
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) text += piece(token);
  if (adds_space_prefix() && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

bool Tokenizer::is_control(Token token) const {
  if (static_cast<size_t>(token) >= size()) return false;
  return parts_->kinds[token] == TokenKind::control || parts_->kinds[token] == TokenKind::unknown;
}

bool Tokenizer::is_end(Token token) const {
  return std::find(parts_->end_tokens.begin(), parts_->end_tokens.end(), token) != parts_->end_tokens.end();
}

std::span<const Token> Tokenizer::suppressed_tokens() const {
  return parts_->suppressed_tokens;
}

bool Tokenizer::adds_space_prefix() const {
  return parts_->space_prefix != SpacePrefix::none;
}

std::optional<Token> Tokenizer::bos() const {
  return parts_->bos;
}

size_t Tokenizer::size() const {
  return parts_->kinds.size();
}

}  // namespace bramble
