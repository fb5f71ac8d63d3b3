#include <algorithm>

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
  vocabulary.suppressed_tokens = ids("suppress_tokens");
  const std::string& pre = vocabulary.pre_tokenizer;
  const bool usually_adds_bos = has_sentencepiece_spelling(vocabulary.algorithm) || pre == "llama-bpe" ||
                                pre == "llama3" || pre == "llama-v3" || pre == "tekken" || pre == "lfm2";
  vocabulary.add_bos =
      vocabulary.bos && metadata.count("tokenizer.ggml.add_bos_token", usually_adds_bos ? 1 : 0) != 0;
  if (metadata.count("tokenizer.ggml.add_eos_token", 0) != 0) vocabulary.closing = vocabulary.eos;
  complete_special_tokens(vocabulary);
}

// An encoder always has a token at either end. Writers differ in the keys for those, and some give none.
void read_encoder_tokens(const GgufMetadata& metadata, Vocabulary& vocabulary) {
  const bool is_bert = vocabulary.algorithm == TokenizerAlgorithm::wordpiece;
  const auto find = [&](std::string_view name, std::string_view usual, std::optional<Token> last_resort) {
    const std::vector<Token> ids =
        read_token_ids(metadata, fmt::format("tokenizer.ggml.{}_token_id", name), vocabulary.tokens.size());
    if (!ids.empty()) return ids[0];
    const auto found = std::ranges::find(vocabulary.tokens, usual);
    if (found != vocabulary.tokens.end()) return static_cast<Token>(found - vocabulary.tokens.begin());
    if (!last_resort) refuse("the vocabulary lacks the token {}, and names no other in its place", usual);
    return *last_resort;
  };
  vocabulary.bos = find("cls", is_bert ? "[CLS]" : "<s>", vocabulary.bos);
  vocabulary.closing = find("seperator", is_bert ? "[SEP]" : "</s>", vocabulary.eos);  // spelled as in GGUF
  vocabulary.add_bos = true;
  vocabulary.doubles_separator = !is_bert;
  vocabulary.kinds[*vocabulary.bos] = vocabulary.kinds[*vocabulary.closing] = TokenKind::control;
  vocabulary.kinds[find("unknown", is_bert ? "[UNK]" : "<unk>", std::nullopt)] = TokenKind::unknown;
}

// remove_extra_whitespaces is not read: llama.cpp's converter may fill it from an unrelated setting.
TextRules read_text_rules(const GgufMetadata& metadata) {
  const auto flag = [&](std::string_view key, bool usual) { return metadata.count(key, usual ? 1 : 0) != 0; };
  const uint64_t spaces = metadata.count("bramble.tokenizer.space_rule", 0);
  if (spaces > static_cast<uint64_t>(SpaceRule::trimmed)) {
    refuse("expected 0, 1 or 2 for bramble.tokenizer.space_rule, found {}", spaces);
  }
  const bool lowers_case = flag("tokenizer.ggml.normalizer.lowercase", true);
  return {.lowers_case = lowers_case,
          .strips_accents = flag("tokenizer.ggml.normalizer.strip_accents", lowers_case),
          .isolates_chinese = flag("bramble.tokenizer.isolates_chinese", true),
          .character_map = std::string(metadata.bytes("tokenizer.ggml.precompiled_charsmap")),
          .spaces = static_cast<SpaceRule>(spaces)};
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

bool is_gemma_file(const GgufMetadata& metadata) {
  return metadata.string("general.architecture", "").starts_with("gemma");
}

SpacePrefix read_space_prefix(const GgufMetadata& metadata) {
  const uint64_t usual = is_gemma_file(metadata) ? 0 : 1;  // Ollama does not write the key
  if (metadata.count("tokenizer.ggml.add_space_prefix", usual) == 0) return SpacePrefix::none;
  constexpr std::string_view key = "bramble.tokenizer.prepend_scheme";
  if (!metadata.has(key)) return SpacePrefix::every_fragment;
  const std::string scheme = metadata.string(key);
  if (scheme != "always" && scheme != "first") {
    refuse("expected always or first for {}, found {}", key, quote(scheme));
  }
  return scheme == "first" ? SpacePrefix::first : SpacePrefix::always;
}

TokenizerAlgorithm read_algorithm(const GgufMetadata& metadata) {
  const std::string model = metadata.string("tokenizer.ggml.model");
  const std::string pre = metadata.string("tokenizer.ggml.pre", "default");
  if (model == "bert") return TokenizerAlgorithm::wordpiece;
  if (model == "t5") return TokenizerAlgorithm::unigram;
  if (model == "gemma4") return TokenizerAlgorithm::character_bpe;
  // Ollama calls Gemma 4's tokenizer llama, and Gemma 3's gpt2 if it was read from a tokenizer.json.
  if (model == "llama") {
    return pre == "gemma4" && metadata.has("tokenizer.ggml.merges") ? TokenizerAlgorithm::character_bpe
                                                                    : TokenizerAlgorithm::sentencepiece;
  }
  if (model == "gpt2") {
    return pre == "default" && is_gemma_file(metadata) ? TokenizerAlgorithm::character_bpe
                                                       : TokenizerAlgorithm::byte_level_bpe;
  }
  refuse(
      "the tokenizer {} is not supported; supported: gpt2 (byte-level BPE), llama (SentencePiece), gemma4, "
      "bert (WordPiece), t5 (Unigram)",
      quote(model));
}

// Old files name none, and Ollama writes "default" for one that it does not know.
std::string read_pre_tokenizer(const GgufMetadata& metadata, const Vocabulary& vocabulary) {
  std::string name = metadata.string("tokenizer.ggml.pre", "default");
  if (name != "default") return name;
  const std::string architecture = metadata.string("general.architecture", "");
  if (architecture == "gptoss" || architecture == "gpt-oss") return "gpt-4o";
  if (architecture.starts_with("qwen35")) return "qwen35";
  if (architecture.starts_with("lfm2")) return "lfm2";
  name = infer_pre_tokenizer(vocabulary);
  if (name.empty()) {
    refuse("it names no pre-tokenizer (tokenizer.ggml.pre); give the model's tokenizer.json to --tokenizer");
  }
  return name;
}

}  // namespace

Vocabulary gguf_vocabulary(const GgufMetadata& metadata) {
  Vocabulary vocabulary;
  vocabulary.algorithm = read_algorithm(metadata);
  vocabulary.tokens = metadata.strings("tokenizer.ggml.tokens");
  const size_t size = vocabulary.tokens.size();
  if (size == 0) refuse("the key tokenizer.ggml.tokens is missing");
  vocabulary.kinds.reserve(size);
  for (const double kind : read_per_token(metadata, "tokenizer.ggml.token_type", size, 1)) {
    if (!(kind >= 0 && kind <= 6)) refuse("expected a token type from 0 to 6, found {}", kind);
    vocabulary.kinds.push_back(kind < 1 ? TokenKind::unused : static_cast<TokenKind>(static_cast<int>(kind)));
  }

  if (merges_by_rank(vocabulary.algorithm)) {
    if (!metadata.has("tokenizer.ggml.merges")) refuse("the key tokenizer.ggml.merges is missing");
    vocabulary.merges = metadata.strings("tokenizer.ggml.merges");
  } else if (vocabulary.algorithm != TokenizerAlgorithm::wordpiece) {
    const std::vector<double> scores = read_per_token(metadata, "tokenizer.ggml.scores", size, 0);
    vocabulary.scores.assign(scores.begin(), scores.end());
    vocabulary.space_prefix = read_space_prefix(metadata);
  }
  if (has_sentencepiece_spelling(vocabulary.algorithm)) {
    mark_byte_tokens(vocabulary);  // Ollama calls them normal
  } else if (!is_of_encoders(vocabulary.algorithm)) {
    vocabulary.pre_tokenizer = read_pre_tokenizer(metadata, vocabulary);
  }

  read_special_tokens(metadata, vocabulary);
  if (is_of_encoders(vocabulary.algorithm)) {
    if (metadata.count("tokenizer.ggml.add_space_prefix", 1) == 0 && !vocabulary.scores.empty()) {
      refuse("Unigram without a space before the text (add_space_prefix) is not supported");
    }
    vocabulary.text_rules = read_text_rules(metadata);
    read_encoder_tokens(metadata, vocabulary);
  }
  read_stripping(metadata, vocabulary);
  vocabulary.chat_template = metadata.string("tokenizer.chat_template", "");
  return vocabulary;
}

}  // namespace bramble
