#include "engine/formats/gguf/model.h"
#include "engine/formats/special_tokens.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

// Writers say "none" with -1 or with its unsigned form.
std::vector<Token> read_token_ids(const GgufMetadata& metadata, std::string_view key, size_t tokens) {
  std::vector<Token> ids;
  for (const double id : metadata.numbers(key)) {
    if (id == -1 || id == UINT32_MAX) continue;
    if (!(id >= 0 && id < static_cast<double>(tokens))) {
      refuse("expected a token below {} for {}, found {}", tokens, key, id);
    }
    ids.push_back(static_cast<Token>(id));
  }
  return ids;
}

std::vector<double> read_per_token(const GgufMetadata& metadata, std::string_view key, size_t tokens,
                                   double fallback) {
  std::vector<double> values = metadata.has(key) ? metadata.numbers(key) : std::vector(tokens, fallback);
  if (values.size() != tokens) refuse("expected {} items in {}, found {}", tokens, key, values.size());
  return values;
}

void read_special_tokens(const GgufMetadata& metadata, Vocabulary& vocabulary) {
  const auto ids = [&](std::string_view name) {
    return read_token_ids(metadata, fmt::format("tokenizer.ggml.{}", name), vocabulary.tokens.size());
  };
  if (vocabulary.algorithm == TokenizerAlgorithm::sentencepiece) {
    vocabulary.bos = find_special_token(vocabulary, "<s>");
    vocabulary.eos = find_special_token(vocabulary, "</s>");
  }
  for (const Token id : ids("bos_token_id")) vocabulary.bos = id;
  for (const Token id : ids("eos_token_id")) vocabulary.eos = id;
  for (const char* name : {"eot_token_id", "eom_token_id", "eos_token_ids"}) {
    for (const Token id : ids(name)) vocabulary.end_tokens.push_back(id);
  }
  complete_end_tokens(vocabulary);
}

// GGUF has no keys for this, so other converters' files lose what Phi-3's tokenizer.json says.
void read_stripping(const GgufMetadata& metadata, Vocabulary& vocabulary) {
  const size_t size = vocabulary.tokens.size();
  constexpr std::string_view after_key = "bramble.tokenizer.strip_after";
  vocabulary.strip_before = read_token_ids(metadata, "bramble.tokenizer.strip_before", size);
  vocabulary.strip_after = read_token_ids(metadata, after_key, size);
  if (metadata.has(after_key) || !is_phi3_vocabulary(vocabulary)) return;
  for (size_t id = 0; id < size; ++id) {
    const std::string& text = vocabulary.tokens[id];
    if (text == "</s>" || (is_barred_marker(text) && text != "<|endoftext|>")) {
      vocabulary.strip_after.push_back(static_cast<Token>(id));
    }
  }
}

SpacePrefix read_space_prefix(const GgufMetadata& metadata) {
  if (metadata.count("tokenizer.ggml.add_space_prefix", 1) == 0) return SpacePrefix::none;
  constexpr std::string_view key = "bramble.tokenizer.prepend_scheme";
  if (!metadata.has(key)) return SpacePrefix::every_fragment;
  const std::string scheme = metadata.string(key);
  if (scheme != "always" && scheme != "first") {
    refuse("expected always or first for {}, found {}", key, quote(scheme));
  }
  return scheme == "first" ? SpacePrefix::first : SpacePrefix::always;
}

}  // namespace

Vocabulary gguf_vocabulary(const GgufMetadata& metadata) {
  const std::string model = metadata.string("tokenizer.ggml.model");
  if (model != "gpt2" && model != "llama") {
    refuse("the tokenizer {} is not supported; supported: gpt2 (byte-level BPE), llama (SentencePiece)",
           quote(model));
  }
  const bool sentencepiece = model == "llama";
  Vocabulary vocabulary;
  vocabulary.tokens = metadata.strings("tokenizer.ggml.tokens");
  const size_t size = vocabulary.tokens.size();
  if (size == 0) refuse("the key tokenizer.ggml.tokens is missing");
  vocabulary.kinds.reserve(size);
  for (const double kind : read_per_token(metadata, "tokenizer.ggml.token_type", size, 1)) {
    if (!(kind >= 0 && kind <= 6)) refuse("expected a token type from 0 to 6, found {}", kind);
    vocabulary.kinds.push_back(kind < 1 ? TokenKind::unused : static_cast<TokenKind>(static_cast<int>(kind)));
  }

  if (sentencepiece) {
    vocabulary.algorithm = TokenizerAlgorithm::sentencepiece;
    const std::vector<double> scores = read_per_token(metadata, "tokenizer.ggml.scores", size, 0);
    vocabulary.scores.assign(scores.begin(), scores.end());
    vocabulary.space_prefix = read_space_prefix(metadata);
  } else {
    if (!metadata.has("tokenizer.ggml.merges")) refuse("the key tokenizer.ggml.merges is missing");
    vocabulary.merges = metadata.strings("tokenizer.ggml.merges");
    vocabulary.pre_tokenizer = metadata.string("tokenizer.ggml.pre", "default");
    if (vocabulary.pre_tokenizer == "default") vocabulary.pre_tokenizer = infer_pre_tokenizer(vocabulary);
    if (vocabulary.pre_tokenizer.empty()) {
      refuse(
          "it names no pre-tokenizer (tokenizer.ggml.pre); give the model's tokenizer.json to --tokenizer");
    }
  }

  read_special_tokens(metadata, vocabulary);
  read_stripping(metadata, vocabulary);
  const std::string& pre = vocabulary.pre_tokenizer;
  const bool usually_adds_bos =
      sentencepiece || pre == "llama-bpe" || pre == "llama3" || pre == "llama-v3" || pre == "tekken";
  vocabulary.add_bos =
      vocabulary.bos && metadata.count("tokenizer.ggml.add_bos_token", usually_adds_bos ? 1 : 0) != 0;
  vocabulary.chat_template = metadata.string("tokenizer.chat_template", "");
  return vocabulary;
}

}  // namespace bramble
