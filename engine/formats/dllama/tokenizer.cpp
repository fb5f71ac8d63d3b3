#include <algorithm>
#include <array>

#include "engine/formats/byte_spelling.h"
#include "engine/formats/dllama/header.h"
#include "engine/formats/special_tokens.h"

namespace bramble {
namespace {

constexpr uint32_t tokenizer_magic = 0x567124;
constexpr uint32_t older_magic = 0x567123;
constexpr uint32_t no_token = UINT32_MAX;

enum class TokenizerKey {
  version,
  vocab_size,
  longest_token,
  bos,
  eos,
  padding,
  chat_eos,
  template_bytes,
  stop_bytes,
  end_tokens,
  add_bos,
  count
};

bool looks_special(std::string_view text) {
  return text.size() > 2 &&
         ((text.starts_with('<') && text.ends_with('>')) || (text.starts_with('[') && text.ends_with(']')));
}

// The file does not tell which special tokens belong in a reply's text.
bool is_visible_marker(std::string_view text) {
  constexpr auto markers = std::to_array<std::string_view>(
      {"<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"});
  return std::ranges::find(markers, text) != markers.end();
}

// Special tokens run from about BOS to the end, or else open the vocabulary (Llama 2, Mistral, SmolLM).
void mark_special_tokens(Vocabulary& vocabulary) {
  const std::vector<std::string>& tokens = vocabulary.tokens;
  size_t first = vocabulary.bos ? *vocabulary.bos : tokens.size();
  size_t end = tokens.size();
  if (first < tokens.size() / 2) {
    end = first + 1;
    first = 0;
    while (end < tokens.size() && looks_special(tokens[end])) ++end;
  }
  while (first > 0 && is_barred_marker(tokens[first - 1])) --first;
  vocabulary.kinds.assign(tokens.size(), TokenKind::normal);
  for (size_t id = first; id < end; ++id) {
    vocabulary.kinds[id] = is_visible_marker(tokens[id]) ? TokenKind::user_defined : TokenKind::control;
  }
}

// A SentencePiece vocabulary has <unk>, other special tokens, then one token for each byte, in order.
// It was stored with plain spaces, and perhaps with raw bytes.
void restore_sentencepiece(Vocabulary& vocabulary) {
  std::vector<std::string>& tokens = vocabulary.tokens;
  const auto is_zero_byte = [](const std::string& text) {
    return text == "<0x00>" || text == std::string(1, '\0');
  };
  const size_t first_byte = std::ranges::find_if(tokens, is_zero_byte) - tokens.begin();
  if (tokens[0] != "<unk>" || first_byte + 256 > tokens.size()) return;
  // Tekken starts the same way, but SentencePiece has the letters a second time, as ordinary pieces.
  if (tokens[first_byte].size() == 1 && std::ranges::count(tokens, "a") < 2) return;

  vocabulary.algorithm = TokenizerAlgorithm::sentencepiece;
  vocabulary.space_prefix = SpacePrefix::every_fragment;
  vocabulary.kinds[0] = TokenKind::unknown;
  for (size_t id = first_byte; id < tokens.size(); ++id) {
    if (id < first_byte + 256) {
      tokens[id] = fmt::format("<0x{:02X}>", id - first_byte);
      vocabulary.kinds[id] = TokenKind::byte;
      continue;
    }
    std::string spelled;
    for (const char letter : tokens[id]) spelled += letter == ' ' ? "\u2581" : std::string(1, letter);
    tokens[id] = spelled;
  }
}

// Until February 2025 the converter left byte-level tokens in GPT-2's spelling, where a space is U+0120. The
// header does not tell.
void restore_raw_bytes(Vocabulary& vocabulary) {
  std::vector<std::string>& tokens = vocabulary.tokens;
  if (std::ranges::count(tokens, " ") > 0 || std::ranges::count(tokens, "\u0120") == 0) return;
  for (size_t id = 0; id < tokens.size(); ++id) {
    if (vocabulary.kinds[id] != TokenKind::normal) continue;
    std::string bytes;
    append_unspelled(bytes, tokens[id]);
    tokens[id] = std::move(bytes);
  }
}

}  // namespace

bool is_dllama_tokenizer(std::string_view head) {
  if (head.size() < sizeof(uint32_t)) return false;
  const auto magic = ByteReader(head).read<uint32_t>();
  return magic == tokenizer_magic || magic == older_magic;
}

Vocabulary parse_dllama_tokenizer(std::string_view bytes) {
  ByteReader reader(bytes);
  const DllamaHeader<TokenizerKey> header(reader, tokenizer_magic);
  if (const uint32_t version = header.get(TokenizerKey::version); version != 1) {
    refuse("the tokenizer version {} is not supported; supported: 1", version);
  }
  const uint32_t size = header.get(TokenizerKey::vocab_size);
  if (size == 0 || size > 1 << 22) refuse("the header claims {} tokens; the file is damaged", size);
  const auto token = [&](uint32_t id) -> std::optional<Token> {
    if (id == no_token) return std::nullopt;
    if (id >= size) refuse("expected special tokens below {}, found {}", size, id);
    return static_cast<Token>(id);
  };

  Vocabulary vocabulary;
  vocabulary.algorithm = TokenizerAlgorithm::scored_bytes;
  vocabulary.bos = token(header.get(TokenizerKey::bos, no_token));
  vocabulary.chat_template = reader.take(header.get(TokenizerKey::template_bytes, 0));
  reader.take(header.get(TokenizerKey::stop_bytes, 0));
  const auto add_end_token = [&](uint32_t id) {
    if (const std::optional<Token> end = token(id)) vocabulary.end_tokens.push_back(*end);
  };
  add_end_token(header.get(TokenizerKey::chat_eos, no_token));
  add_end_token(header.get(TokenizerKey::eos, no_token));
  for (uint32_t left = header.get(TokenizerKey::end_tokens, 0); left > 0; --left) {
    add_end_token(reader.read<uint32_t>());
  }
  if (!vocabulary.end_tokens.empty()) vocabulary.eos = vocabulary.end_tokens.front();
  for (uint32_t id = 0; id < size; ++id) {
    vocabulary.scores.push_back(reader.read<float>());
    vocabulary.tokens.emplace_back(reader.take(reader.read<uint32_t>()));
  }

  mark_special_tokens(vocabulary);
  restore_sentencepiece(vocabulary);
  if (vocabulary.algorithm == TokenizerAlgorithm::scored_bytes) {
    restore_raw_bytes(vocabulary);
    vocabulary.pre_tokenizer = infer_pre_tokenizer(vocabulary);
  }
  vocabulary.add_bos =
      vocabulary.bos && header.get(TokenizerKey::add_bos, vocabulary.pre_tokenizer == "qwen2" ? 0 : 1) != 0;
  complete_special_tokens(vocabulary);
  return vocabulary;
}

}  // namespace bramble
