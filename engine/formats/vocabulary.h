// A tokenizer as data, in GGUF's terms whatever file it came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bramble {

using Token = int32_t;

// Numbered as in GGUF. Control and user-defined tokens are matched whole in text; only control tokens are
// "special": hidden from replies, and never made from a message's text.
enum class TokenKind : int32_t {
  normal = 1,
  unknown = 2,
  control = 3,
  user_defined = 4,
  unused = 5,
  byte = 6
};

enum class TokenizerAlgorithm {
  byte_level_bpe,  // normal tokens in GPT-2's spelling of bytes; `merges` in rank order
  sentencepiece,   // U+2581 for a space, <0xNN> for a byte; the join with the highest score merges first
  scored_bytes,    // tokens are raw bytes; split by `pre_tokenizer` if named, then merged by score
};

// Where SentencePiece puts a space before a fragment, which is the text between added tokens. The last two
// are the schemes of Hugging Face's Metaspace step, and skip a fragment that starts with a space or U+2581.
enum class SpacePrefix {
  none,
  every_fragment,
  always,
  first,  // only at the very start of the text
};

struct Vocabulary {
  TokenizerAlgorithm algorithm = TokenizerAlgorithm::byte_level_bpe;
  std::vector<std::string> tokens;
  std::vector<TokenKind> kinds;     // one per token
  std::vector<float> scores;        // one per token, or empty for byte-level BPE
  std::vector<std::string> merges;  // "left right"
  std::string pre_tokenizer;        // a `tokenizer.ggml.pre` name such as "llama-bpe"
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::vector<Token> end_tokens;  // every token that ends a reply, `eos` included
  // Added tokens that swallow the white space before or after them: Hugging Face's lstrip and rstrip.
  std::vector<Token> strip_before;
  std::vector<Token> strip_after;
  bool add_bos = false;
  SpacePrefix space_prefix = SpacePrefix::none;
  std::string chat_template;  // Jinja source; empty if the model has none
};

}  // namespace bramble
