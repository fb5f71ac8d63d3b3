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
  character_bpe,   // Gemma's: spelled as in SentencePiece, but with `merges` in rank order
  wordpiece,       // BERT's: the longest pieces first; U+2581 begins one that starts a word
  unigram,         // XLM-RoBERTa's: the split with the highest sum of `scores`; U+2581 for a space
};

// Whether U+2581 stands for a space, and a character that has no token becomes <0xNN> tokens.
constexpr bool has_sentencepiece_spelling(TokenizerAlgorithm algorithm) {
  return algorithm == TokenizerAlgorithm::sentencepiece || algorithm == TokenizerAlgorithm::character_bpe;
}

// Whether a vocabulary has `merges` in place of `scores`.
constexpr bool merges_by_rank(TokenizerAlgorithm algorithm) {
  return algorithm == TokenizerAlgorithm::byte_level_bpe || algorithm == TokenizerAlgorithm::character_bpe;
}

// These two merge nothing, and prepare a text by `text_rules`.
constexpr bool is_of_encoders(TokenizerAlgorithm algorithm) {
  return algorithm == TokenizerAlgorithm::wordpiece || algorithm == TokenizerAlgorithm::unigram;
}

// Where SentencePiece puts a space before a fragment, which is the text between added tokens. The last two
// are the schemes of Hugging Face's Metaspace step, and skip a fragment that starts with a space or U+2581.
enum class SpacePrefix {
  none,
  every_fragment,
  always,
  first,  // only at the very start of the text
};

// What Unigram makes of white space.
enum class SpaceRule : uint32_t {
  between_words,  // any of it only separates words
  collapsed,      // a run of spaces is one, even at the end of the text
  trimmed,        // likewise, but the text loses the white space at its end
};

// What WordPiece and Unigram do to a text before they split its words.
struct TextRules {
  bool lowers_case = true;  // these three are WordPiece's
  bool strips_accents = true;
  bool isolates_chinese = true;
  std::string character_map;  // SentencePiece's "precompiled charsmap"; may be empty
  SpaceRule spaces = SpaceRule::between_words;

  bool operator==(const TextRules&) const = default;
};

struct Vocabulary {
  TokenizerAlgorithm algorithm = TokenizerAlgorithm::byte_level_bpe;
  std::vector<std::string> tokens;
  std::vector<TokenKind> kinds;     // one per token
  std::vector<float> scores;        // one per token, or empty where there are merges
  std::vector<std::string> merges;  // "left right"
  std::string pre_tokenizer;        // a `tokenizer.ggml.pre` name such as "llama-bpe"
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::vector<Token> end_tokens;         // every token that ends a reply, `eos` included
  std::vector<Token> suppressed_tokens;  // never sampled
  // Added tokens that swallow the white space before or after them: Hugging Face's lstrip and rstrip.
  std::vector<Token> strip_before;
  std::vector<Token> strip_after;
  bool add_bos = false;
  SpacePrefix space_prefix = SpacePrefix::none;
  std::string chat_template;  // Jinja source; empty if the model has none
  TextRules text_rules;
  std::optional<Token> closing;  // what ends a passage to embed, such as [SEP]
  // RoBERTa's pairs have `closing` twice between their texts, and one token type.
  bool doubles_separator = false;

  bool operator==(const Vocabulary&) const = default;
};

}  // namespace bramble
