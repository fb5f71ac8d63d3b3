// Text to tokens and back, for any Vocabulary.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/vocabulary.h"
#include "engine/text/marked_text.h"

namespace bramble {

// What becomes of a control token's text, such as "<|im_end|>".
enum class SpecialTokens { as_text, parse };

// Thread-safe, and cheap to copy. It keeps no reference to the vocabulary.
class Tokenizer {
 public:
  // Throws ModelError for an unknown pre-tokenizer or an inconsistent vocabulary.
  explicit Tokenizer(const Vocabulary& vocabulary);

  // Neither adds BOS. Both take any bytes, and time about linear in their number.
  std::vector<Token> encode(std::string_view text, SpecialTokens special) const;
  // Parses the control tokens that touch no marked byte. Marks have no other effect.
  std::vector<Token> encode(const MarkedText& text) const;
  // Puts BOS first if the vocabulary wants it and it is not there already.
  void add_bos(std::vector<Token>& tokens) const;

  // A token's raw bytes, which may be part of a character. A control token gives its text; an unused
  // token, or an id outside the vocabulary, nothing.
  std::string_view piece(Token token) const;
  // The pieces joined, less the space that SentencePiece puts before a text. The result may be invalid
  // UTF-8.
  std::string decode(std::span<const Token> tokens) const;

  bool is_control(Token token) const;
  bool is_end(Token token) const;
  // Those that the model's files say must never be sampled.
  std::span<const Token> suppressed_tokens() const;
  // Whether a text's first piece starts with a space that is not part of the text.
  bool adds_space_prefix() const;
  std::optional<Token> bos() const;
  size_t size() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace bramble
