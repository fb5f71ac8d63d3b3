#include "engine/formats/hugging_face/tokenizer.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "engine/formats/special_tokens.h"
#include "engine/io/checked_json.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

constexpr uint64_t max_tokens = 1 << 22;

// A pipeline is recognised by its steps as spell_step writes them.
struct BytePipeline {
  std::string_view name;
  std::string_view steps;
};

constexpr auto byte_pipelines = std::to_array<BytePipeline>({
    {"gpt-2", "ByteLevel(regex)"},
    {"smollm", "Digits(single) ByteLevel(regex)"},
    {"llama-bpe", R"(Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                  R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel())"},
    // LFM2.5-8B-A1B words Llama 3's pattern differently.
    {"lfm2", R"(Split('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s) ByteLevel())"},
    {"qwen2", R"(NFC Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
              R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel())"},
    {"qwen35", R"(NFC Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
               R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel())"},
    {"tekken", R"(Split([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
               R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
               R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel())"},
    {"gpt-4o", R"(Split([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
               R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
               R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
               R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3})"
               R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel())"},
});

struct SentencePiecePipeline {
  std::string_view steps;
  SpacePrefix space_prefix;
  TokenizerAlgorithm algorithm = TokenizerAlgorithm::sentencepiece;
};

constexpr auto sentencepiece_pipelines = std::to_array<SentencePiecePipeline>({
    {"Prepend(\u2581) Replace( ,\u2581)", SpacePrefix::every_fragment},
    {"Replace( ,\u2581)", SpacePrefix::none},
    // Gemma 3 and 4. No space is left to split at.
    {"Replace( ,\u2581) Split( ,MergedWithPrevious)", SpacePrefix::none, TokenizerAlgorithm::character_bpe},
    {"Metaspace(\u2581,first)", SpacePrefix::first},
    {"Metaspace(\u2581,always)", SpacePrefix::always},
    {"Metaspace(\u2581,never)", SpacePrefix::none},
});

struct UnigramPipeline {
  std::string_view steps;  // after the character map
  SpaceRule spaces;
};

// Successive versions of transformers wrote these for the same SentencePiece model.
constexpr auto unigram_pipelines = std::to_array<UnigramPipeline>({
    {"WhitespaceSplit Metaspace(\u2581,always,split)", SpaceRule::between_words},
    {"Replace(/ {2,}/, ) WhitespaceSplit Metaspace(\u2581,always,split)", SpaceRule::between_words},
    {"Replace(/ {2,}/, ) Metaspace(\u2581,always,split)", SpaceRule::collapsed},
    {"Strip(right) Replace(/ {2,}/,\u2581) Metaspace(\u2581,always,split)", SpaceRule::trimmed},
});

// The step's type, with the settings that affect token ids.
std::string spell_step(const CheckedJson& step) {
  std::string type = step["type"].string();
  const auto flag = [&](const char* key, bool fallback, const char* word) {
    return step[key].boolean(fallback) ? word : "";
  };
  if (type == "ByteLevel") {
    return fmt::format("ByteLevel({}{})", flag("use_regex", true, "regex"),
                       flag("add_prefix_space", true, ",prefix"));
  }
  if (type == "Digits") return fmt::format("Digits({})", flag("individual_digits", false, "single"));
  if (type == "Prepend") return fmt::format("Prepend({})", step["prepend"].string());
  if (type == "Replace") {
    const CheckedJson pattern = step["pattern"];
    return fmt::format("Replace({},{})", pattern["String"].string("/" + pattern["Regex"].string("") + "/"),
                       step["content"].string());
  }
  if (type == "Strip") {
    return fmt::format("Strip({}{})", flag("strip_left", true, "left"), flag("strip_right", true, "right"));
  }
  if (type == "BertNormalizer" && !step["clean_text"].boolean(true)) return "BertNormalizer(unclean)";
  if (type == "Metaspace") {
    const char* older_scheme = step["add_prefix_space"].boolean(true) ? "always" : "never";
    return fmt::format("Metaspace({},{}{})", step["replacement"].string(),
                       step["prepend_scheme"].string(older_scheme), flag("split", true, ",split"));
  }
  if (type == "Split") {
    const std::string behavior = step["behavior"].string() + flag("invert", false, ",invert");
    // The supported patterns match all of a text, so to remove what they do not match removes nothing.
    const bool keeps_matches = behavior == "Isolated" || behavior == "Removed,invert";
    return fmt::format("Split({}{})", step["pattern"]["Regex"].or_else(step["pattern"]["String"]).string(""),
                       keeps_matches ? "" : "," + behavior);
  }
  return type;
}

// Opens any nested sequences, whose members are under `list`.
void collect_steps(const CheckedJson& step, const std::string& list, std::vector<CheckedJson>& steps) {
  if (step.has(list)) {
    for (const CheckedJson& inner : step[list].items()) collect_steps(inner, list, steps);
  } else if (!step.is_null()) {
    steps.push_back(step);
  }
}

std::vector<CheckedJson> text_steps(const CheckedJson& root) {
  std::vector<CheckedJson> steps;
  collect_steps(root["normalizer"], "normalizers", steps);
  collect_steps(root["pre_tokenizer"], "pretokenizers", steps);
  return steps;
}

std::string spell_steps(const std::vector<CheckedJson>& steps) {
  std::string spelled;
  for (const CheckedJson& step : steps) spelled.append(spelled.empty() ? "" : " ").append(spell_step(step));
  return spelled;
}

void recognise_bpe(const CheckedJson& root, Vocabulary& vocabulary) {
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!root["model"][affix].string("").empty()) refuse("BPE with a {} is not supported", affix);
  }
  const std::string spelled = spell_steps(text_steps(root));
  for (const BytePipeline& pipeline : byte_pipelines) {
    if (pipeline.steps != spelled) continue;
    // dbrx differs from these only in that a word that is itself a token is merged like any other.
    const bool is_dbrx = (pipeline.name == "llama-bpe" || pipeline.name == "lfm2") &&
                         !root["model"]["ignore_merges"].boolean(true);
    vocabulary.pre_tokenizer = is_dbrx ? "dbrx" : pipeline.name;
    return;
  }
  for (const SentencePiecePipeline& pipeline : sentencepiece_pipelines) {
    if (pipeline.steps != spelled || !root["model"]["byte_fallback"].boolean(false)) continue;
    vocabulary.algorithm = pipeline.algorithm;
    vocabulary.space_prefix = pipeline.space_prefix;
    return;
  }
  refuse("the pre-tokenizer {} is not supported; supported: {}, and SentencePiece with byte fallback",
         quote(spelled), list_names(byte_pipelines, &BytePipeline::name));
}

void recognise_wordpiece(const CheckedJson& root, Vocabulary& vocabulary) {
  const CheckedJson model = root["model"];
  const std::vector<CheckedJson> steps = text_steps(root);
  constexpr std::string_view supported = "BertNormalizer BertPreTokenizer";
  if (const std::string spelled = spell_steps(steps); spelled != supported) {
    refuse("the pre-tokenizer {} is not supported with 'WordPiece'; supported: {}", quote(spelled),
           supported);
  }
  if (model["continuing_subword_prefix"].string("##") != "##" ||
      model["max_input_chars_per_word"].count(100) != 100) {
    refuse(
        "WordPiece is supported only with the continuing_subword_prefix ## and 100 max_input_chars_per_word");
  }
  vocabulary.algorithm = TokenizerAlgorithm::wordpiece;
  TextRules& rules = vocabulary.text_rules;
  rules.lowers_case = steps[0]["lowercase"].boolean(true);
  rules.strips_accents = steps[0]["strip_accents"].boolean(rules.lowers_case);
  rules.isolates_chinese = steps[0]["handle_chinese_chars"].boolean(true);
  // Added tokens get their own spelling back later.
  const std::string unknown = model["unk_token"].string("[UNK]");
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    std::string& token = vocabulary.tokens[id];
    if (token == unknown) {
      vocabulary.kinds[id] = TokenKind::unknown;
    } else if (!token.empty()) {
      token.starts_with("##") ? token.erase(0, 2) : token.insert(0, "\u2581");
    }
  }
}

std::string decode_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int held = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const size_t digit = digits.find(letter);
    if (digit == std::string_view::npos) {
      refuse("expected base64 for precompiled_charsmap, found {}", quote(text));
    }
    bits = bits << 6 | static_cast<uint32_t>(digit);
    held += 6;
    if (held < 8) continue;
    held -= 8;
    bytes += static_cast<char>(bits >> held);
  }
  return bytes;
}

void recognise_unigram(const CheckedJson& root, Vocabulary& vocabulary) {
  std::vector<CheckedJson> steps = text_steps(root);
  if (!steps.empty() && steps[0]["type"].string() == "Precompiled") {
    vocabulary.text_rules.character_map = decode_base64(steps[0]["precompiled_charsmap"].string(""));
    steps.erase(steps.begin());
  }
  const std::string spelled = spell_steps(steps);
  const auto* pipeline = std::ranges::find(unigram_pipelines, spelled, &UnigramPipeline::steps);
  if (pipeline == unigram_pipelines.end()) {
    refuse("the pre-tokenizer {} is not supported with 'Unigram'; supported: XLM-RoBERTa's", quote(spelled));
  }
  if (root["model"]["byte_fallback"].boolean(false)) refuse("Unigram with byte_fallback is not supported");
  if (vocabulary.scores.size() != vocabulary.tokens.size()) {
    refuse("expected a score with each token of Unigram");
  }
  const uint64_t unknown = root["model"]["unk_id"].count();
  if (unknown >= vocabulary.tokens.size()) {
    refuse("expected a token below {} for unk_id, found {}", vocabulary.tokens.size(), unknown);
  }
  vocabulary.algorithm = TokenizerAlgorithm::unigram;
  vocabulary.text_rules.spaces = pipeline->spaces;
  vocabulary.kinds[unknown] = TokenKind::unknown;
}

// The oldest files do not name their model.
void recognise_model(const CheckedJson& root, Vocabulary& vocabulary) {
  const CheckedJson model = root["model"];
  const std::string type = model["type"].string(model.has("merges")                     ? "BPE"
                                                : model.has("unk_id")                   ? "Unigram"
                                                : model.has("max_input_chars_per_word") ? "WordPiece"
                                                                                        : "");
  if (type != "BPE" && type != "WordPiece" && type != "Unigram") {
    refuse("the tokenizer model {} is not supported; supported: BPE, WordPiece, Unigram", quote(type));
  }
  if (vocabulary.tokens.empty()) refuse("the vocabulary (model.vocab) is empty");
  if (type == "Unigram") return recognise_unigram(root, vocabulary);
  if (!vocabulary.scores.empty()) refuse("expected an id with each token of {}, found a score", type);
  type == "BPE" ? recognise_bpe(root, vocabulary) : recognise_wordpiece(root, vocabulary);
}

void set_token(Vocabulary& vocabulary, uint64_t id, const std::string& text, TokenKind kind) {
  if (id >= max_tokens) {
    refuse("expected an id below {} for the token {}, found {}", max_tokens, quote(text), id);
  }
  if (id >= vocabulary.tokens.size()) {
    vocabulary.tokens.resize(id + 1);
    vocabulary.kinds.resize(id + 1, TokenKind::unused);
  }
  vocabulary.tokens[id] = text;
  vocabulary.kinds[id] = kind;
}

// A merge is "left right", or since tokenizers 0.20 a pair.
std::string read_merge(const CheckedJson& merge) {
  if (!merge.is_array()) return merge.string();
  const std::vector<CheckedJson> pair = merge.items();
  if (pair.size() != 2) refuse("expected a pair of tokens to merge, found {}", quote(merge.dump()));
  return pair[0].string() + " " + pair[1].string();
}

// SentencePiece merges by the score of the result, so a token scores by the rank of its first merge.
void turn_merges_into_scores(Vocabulary& vocabulary) {
  std::unordered_map<std::string_view, size_t> ids;
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) ids.emplace(vocabulary.tokens[id], id);
  std::vector<std::string> merges = std::exchange(vocabulary.merges, {});
  vocabulary.scores.assign(vocabulary.tokens.size(), -1e9F);
  for (size_t rank = merges.size(); rank-- > 0;) {
    std::erase(merges[rank], ' ');
    const auto joined = ids.find(merges[rank]);
    if (joined != ids.end()) vocabulary.scores[joined->second] = -static_cast<float>(rank);
  }
}

void read_added_tokens(const CheckedJson& root, Vocabulary& vocabulary) {
  const bool sentencepiece = has_sentencepiece_spelling(vocabulary.algorithm);
  const std::string unknown = root["model"]["unk_token"].string("");
  for (const CheckedJson& added : root["added_tokens"].items()) {
    const std::string text = added["content"].string();
    // DeepSeek's role markers are not flagged as special, yet a message's text must not produce them.
    const bool control = added["special"].boolean(false) || is_barred_marker(text);
    const TokenKind kind = control ? TokenKind::control : TokenKind::user_defined;
    const uint64_t id = added["id"].count();
    const bool is_unknown = (sentencepiece && text == unknown) ||
                            (id < vocabulary.kinds.size() && vocabulary.kinds[id] == TokenKind::unknown);
    set_token(vocabulary, id, text, is_unknown ? TokenKind::unknown : kind);
    if (added["lstrip"].boolean(false)) vocabulary.strip_before.push_back(static_cast<Token>(id));
    if (added["rstrip"].boolean(false)) vocabulary.strip_after.push_back(static_cast<Token>(id));
  }
}

// The tokens that go around a text.
void read_post_processor(const CheckedJson& root, Vocabulary& vocabulary) {
  const auto token_of = [&](const CheckedJson& text) {
    return find_special_token(vocabulary, text.string());
  };
  std::vector<CheckedJson> steps;
  collect_steps(root["post_processor"], "processors", steps);
  for (const CheckedJson& step : steps) {
    const std::vector<CheckedJson> pieces = step["single"].items();
    if (!pieces.empty() && pieces.front().has("SpecialToken")) {
      vocabulary.bos = token_of(pieces.front()["SpecialToken"]["id"]);
    }
    if (pieces.size() > 1 && pieces.back().has("SpecialToken")) {
      vocabulary.closing = token_of(pieces.back()["SpecialToken"]["id"]);
    }
    // BertProcessing and RobertaProcessing have these in place of a template, each as a text and its id.
    if (!step["cls"].items().empty() && !step["sep"].items().empty()) {
      vocabulary.bos = token_of(step["cls"].items()[0]);
      vocabulary.closing = token_of(step["sep"].items()[0]);
    }
    constexpr size_t roberta_pieces = 6;  // <s> A </s> </s> B </s>
    vocabulary.doubles_separator |=
        step["pair"].items().size() == roberta_pieces || step["type"].string("") == "RobertaProcessing";
  }
  vocabulary.add_bos = vocabulary.bos.has_value();
}

}  // namespace

Vocabulary parse_tokenizer_json(std::string_view text) {
  Vocabulary vocabulary;
  // As a tree, Llama 3's tokens and merges would take several times the memory.
  const CheckedJson::Sink add_token = [&](const std::string& token, const CheckedJson& entry) {
    if (!entry.is_array()) return set_token(vocabulary, entry.count(), token, TokenKind::normal);
    const std::vector<CheckedJson> pair = entry.items();  // Unigram's
    if (pair.size() != 2) refuse("expected a token and its score, found {}", quote(entry.dump()));
    set_token(vocabulary, vocabulary.scores.size(), pair[0].string(), TokenKind::normal);
    vocabulary.scores.push_back(static_cast<float>(std::clamp(pair[1].number(), -1e30, 1e30)));
  };
  const CheckedJson::Sink add_merge = [&](const std::string& /*key*/, const CheckedJson& merge) {
    vocabulary.merges.push_back(read_merge(merge));
  };
  const CheckedJson root =
      CheckedJson::parse(text, {{"model.vocab", add_token}, {"model.merges", add_merge}});
  if (!root.has("model")) refuse("expected a tokenizer.json, found other JSON");
  recognise_model(root, vocabulary);
  read_added_tokens(root, vocabulary);
  read_post_processor(root, vocabulary);
  if (!vocabulary.scores.empty()) vocabulary.scores.resize(vocabulary.tokens.size());
  if (has_sentencepiece_spelling(vocabulary.algorithm)) mark_byte_tokens(vocabulary);
  if (vocabulary.algorithm == TokenizerAlgorithm::sentencepiece) turn_merges_into_scores(vocabulary);
  return vocabulary;
}

}  // namespace bramble
