#pragma once

#include <string>

#include "engine/formats/vocabulary.h"

namespace bramble {

constexpr Token turn_start = 256;
constexpr Token turn_end = 257;

// A token below 256 is that byte.
inline Vocabulary byte_vocabulary() {
  Vocabulary vocabulary{
      .algorithm = TokenizerAlgorithm::scored_bytes, .eos = turn_end, .end_tokens = {turn_end}};
  for (int byte = 0; byte < 256; ++byte) vocabulary.tokens.emplace_back(1, static_cast<char>(byte));
  vocabulary.kinds.resize(256, TokenKind::normal);
  vocabulary.tokens.insert(vocabulary.tokens.end(), {"<|start|>", "<|end|>"});
  vocabulary.kinds.resize(258, TokenKind::control);
  vocabulary.scores.resize(258);
  return vocabulary;
}

inline std::vector<Token> byte_tokens(const std::string& text) {
  std::vector<Token> tokens;
  for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
  return tokens;
}

}  // namespace bramble
