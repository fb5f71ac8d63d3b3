#include "engine/formats/gguf/keys.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_set>

#include "engine/formats/byte_spelling.h"
#include "engine/formats/special_tokens.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

// llama.cpp's label for a file, by the type that holds most of its weights.
uint32_t file_type(const ModelDescription& model) {
  std::map<WeightType, size_t> weights;
  for (const TensorSpec& tensor : tensors_of(model.spec)) {
    if (tensor.precision != Precision::any) continue;
    weights[model.tensors.at(tensor.id).type] += tensor.shape.rows * tensor.shape.columns;
  }
  const auto most = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
  return type_info(most->first).file_type;
}

void set_model_keys(const ModelKeys& keys, GgufBuilder& out) {
  for (const auto& [name, value] : keys.values) {
    const std::string key = keys.architecture + "." + name;
    const std::vector<double>& numbers = value.numbers;
    if (value.type == ModelKeys::Type::text) {
      out.set(key, value.text);
    } else if (numbers.size() > 1 && value.type == ModelKeys::Type::flag) {
      out.set(key, std::vector<bool>(numbers.begin(), numbers.end()));
    } else if (numbers.size() > 1 && value.type == ModelKeys::Type::count) {
      std::vector<int32_t> counts(numbers.size());
      std::ranges::transform(numbers, counts.begin(), [](double count) {
        return static_cast<int32_t>(std::fmin(std::fmax(count, 0), INT32_MAX));
      });
      out.set(key, counts);
    } else if (value.type == ModelKeys::Type::flag) {
      out.set(key, numbers[0] != 0);
    } else if (value.type == ModelKeys::Type::count && numbers[0] >= 0 && numbers[0] <= UINT32_MAX) {
      out.set(key, static_cast<uint32_t>(numbers[0]));
    } else {
      out.set(key, static_cast<float>(numbers[0]));
    }
  }
}

// GGUF counts a draft head's layer among the others.
ModelKeys keys_with_draft_head(const ModelDescription& model) {
  ModelKeys keys = model.keys;
  if (!model.spec.has_draft_head) return keys;
  keys.set_count("block_count", model.spec.layers.size());
  keys.set_count("nextn_predict_layers", 1);
  const size_t kv_heads = std::get<AttentionSpec>(model.spec.layers.back().mixer).kv_heads;
  for (const auto& [key, value] :
       {std::pair{"attention.head_count_kv", kv_heads}, {"attention.recurrent_layers", 0}}) {
    if (keys.is_list(key)) keys.values[key].numbers.push_back(static_cast<double>(value));
  }
  return keys;
}

// The file is also meant for llama.cpp.
void check_portability(const ModelDescription& model) {
  const Family& family = family_named(model.keys.architecture);
  for (const auto& [name, table] : model.keys.tables) {
    if (std::ranges::count(family.gguf_tables, name) > 0) continue;
    refuse("GGUF has no such RoPE scaling ({}) for the architecture {}", name, family.name);
  }
  if (!model.keys.flag("expert_weights_norm", true)) {
    spdlog::warn("this model does not normalise its experts' weights; llama.cpp may ignore that setting");
  }
  const RopeSpec usual;
  for (const RopeSpec& rope : model.spec.ropes) {
    if (rope.beta_fast == usual.beta_fast && rope.beta_slow == usual.beta_slow && rope.truncate) continue;
    spdlog::warn("this model has an unusual YaRN ramp; llama.cpp may ignore that setting");
  }
}

// GGUF has no merging of bytes by score. The same merges as a list are every way to split each token in two
// others, the best-scoring token first.
void turn_scores_into_merges(Vocabulary& vocabulary) {
  if (vocabulary.pre_tokenizer.empty()) {
    refuse(
        "GGUF must name a pre-tokenizer, and this .t has an unknown one; give the model's tokenizer.json to "
        "--tokenizer");
  }
  const std::vector<std::string> raw = vocabulary.tokens;
  std::multimap<float, size_t> best_first;
  std::unordered_set<std::string_view> known;
  for (size_t id = 0; id < raw.size(); ++id) {
    if (vocabulary.kinds[id] != TokenKind::normal) continue;
    best_first.emplace(-vocabulary.scores[id], id);
    known.insert(raw[id]);
    vocabulary.tokens[id] = spell_bytes(raw[id]);
  }
  for (const auto& [rank, id] : best_first) {
    const std::string_view token = raw[id];
    for (size_t cut = 1; cut < token.size(); ++cut) {
      if (!known.contains(token.substr(0, cut)) || !known.contains(token.substr(cut))) continue;
      vocabulary.merges.push_back(spell_bytes(token.substr(0, cut)) + " " + spell_bytes(token.substr(cut)));
    }
  }
  vocabulary.algorithm = TokenizerAlgorithm::byte_level_bpe;
}

// llama.cpp wants one distinct token for each row of the embedding.
void pad_vocabulary(Vocabulary& vocabulary, size_t rows) {
  vocabulary.tokens.resize(rows);
  vocabulary.kinds.resize(rows, TokenKind::unused);
  vocabulary.scores.resize(rows, -1e9F);
  for (size_t id = 0; id < rows; ++id) {
    if (vocabulary.tokens[id].empty()) vocabulary.tokens[id] = fmt::format("[PAD{}]", id);
  }
}

void set_special_tokens(const Vocabulary& vocabulary, GgufBuilder& out) {
  const auto set_id = [&](std::string_view name, Token id) {
    out.set(fmt::format("tokenizer.ggml.{}_token_id", name), static_cast<uint32_t>(id));
  };
  if (vocabulary.bos) set_id("bos", *vocabulary.bos);
  if (vocabulary.eos) set_id("eos", *vocabulary.eos);
  out.set("tokenizer.ggml.add_bos_token", vocabulary.add_bos);
  // llama.cpp finds the <|...|> end markers by name, and reads one other from "eot"; Ollama reads the list.
  for (const Token id : vocabulary.end_tokens) {
    if (id == vocabulary.eos || vocabulary.tokens[id].starts_with("<|")) continue;
    set_id("eot", id);
    break;
  }
  if (vocabulary.end_tokens.size() > 1) out.set("tokenizer.ggml.eos_token_ids", vocabulary.end_tokens);
  if (!vocabulary.suppressed_tokens.empty()) {
    out.set("tokenizer.ggml.suppress_tokens", vocabulary.suppressed_tokens);
  }
  if (!vocabulary.strip_before.empty()) out.set("bramble.tokenizer.strip_before", vocabulary.strip_before);
  if (!vocabulary.strip_after.empty() || is_phi3_vocabulary(vocabulary)) {
    out.set("bramble.tokenizer.strip_after", vocabulary.strip_after);
  }
}

// llama.cpp's reply parser sees Gemma 4's markers only if they are user-defined.
std::vector<int32_t> token_types(const Vocabulary& vocabulary) {
  constexpr auto parsed_markers =
      std::to_array<std::string_view>({"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|\"|>"});
  const bool is_gemma4 = find_special_token(vocabulary, "<|turn>").has_value();
  std::vector<int32_t> types;
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const bool is_parsed = is_gemma4 && std::ranges::count(parsed_markers, vocabulary.tokens[id]) > 0;
    types.push_back(static_cast<int32_t>(is_parsed ? TokenKind::user_defined : vocabulary.kinds[id]));
  }
  return types;
}

std::string tokenizer_model_name(TokenizerAlgorithm algorithm) {
  switch (algorithm) {
    case TokenizerAlgorithm::sentencepiece:
      return "llama";
    case TokenizerAlgorithm::character_bpe:
      return "gemma4";
    case TokenizerAlgorithm::wordpiece:
      return "bert";
    case TokenizerAlgorithm::unigram:
      return "t5";
    default:
      return "gpt2";
  }
}

void set_encoder_tokenizer(const Vocabulary& vocabulary, GgufBuilder& out) {
  const TextRules& rules = vocabulary.text_rules;
  const bool is_bert = vocabulary.algorithm == TokenizerAlgorithm::wordpiece;
  const auto unknown = std::ranges::find(vocabulary.kinds, TokenKind::unknown);
  if (unknown == vocabulary.kinds.end() || !vocabulary.closing) {
    refuse("GGUF needs an unknown token and a separator in an encoder's vocabulary");
  }
  out.set("tokenizer.ggml.unknown_token_id", static_cast<uint32_t>(unknown - vocabulary.kinds.begin()));
  out.set("tokenizer.ggml.seperator_token_id", static_cast<uint32_t>(*vocabulary.closing));
  if (is_bert) {
    out.set("tokenizer.ggml.normalizer.lowercase", rules.lowers_case);
    out.set("tokenizer.ggml.normalizer.strip_accents", rules.strips_accents);
    if (!rules.isolates_chinese) out.set("bramble.tokenizer.isolates_chinese", false);
    return;
  }
  out.set("tokenizer.ggml.scores", vocabulary.scores);
  out.set("tokenizer.ggml.add_space_prefix", true);
  out.set("tokenizer.ggml.add_sep_token", vocabulary.doubles_separator);
  out.set("tokenizer.ggml.remove_extra_whitespaces", true);
  out.set("bramble.tokenizer.space_rule", static_cast<uint32_t>(rules.spaces));
  if (rules.character_map.empty()) return;
  out.set("tokenizer.ggml.precompiled_charsmap",
          std::vector<uint8_t>(rules.character_map.begin(), rules.character_map.end()));
}

void set_merging_tokenizer(const Vocabulary& vocabulary, GgufBuilder& out) {
  const bool sentencepiece = vocabulary.algorithm == TokenizerAlgorithm::sentencepiece;
  if (sentencepiece) {
    out.set("tokenizer.ggml.scores", vocabulary.scores);
    const SpacePrefix prefix = vocabulary.space_prefix;
    out.set("tokenizer.ggml.add_space_prefix", prefix != SpacePrefix::none);
    // GGUF has no key for Metaspace's schemes. Other programs ignore this one.
    if (prefix == SpacePrefix::always || prefix == SpacePrefix::first) {
      out.set("bramble.tokenizer.prepend_scheme",
              std::string(prefix == SpacePrefix::first ? "first" : "always"));
    }
  } else {
    out.set("tokenizer.ggml.merges", vocabulary.merges);
  }
}

void set_vocabulary(Vocabulary vocabulary, const ModelSpec& spec, GgufBuilder& out) {
  if (vocabulary.algorithm == TokenizerAlgorithm::scored_bytes) turn_scores_into_merges(vocabulary);
  pad_vocabulary(vocabulary, spec.vocab_size);
  const bool byte_level = vocabulary.algorithm == TokenizerAlgorithm::byte_level_bpe;
  out.set("tokenizer.ggml.model", tokenizer_model_name(vocabulary.algorithm));
  out.set("tokenizer.ggml.pre", byte_level ? vocabulary.pre_tokenizer : std::string("default"));
  out.set("tokenizer.ggml.tokens", vocabulary.tokens);
  out.set("tokenizer.ggml.token_type", token_types(vocabulary));
  is_of_encoders(vocabulary.algorithm) ? set_encoder_tokenizer(vocabulary, out)
                                       : set_merging_tokenizer(vocabulary, out);
  if (spec.encoder) {
    out.set("tokenizer.ggml.token_type_count", static_cast<uint32_t>(spec.encoder->token_types));
  }
  // GGUF can end a passage only with its EOS.
  if (spec.pooling.method != Pooling::none && vocabulary.closing) {
    vocabulary.eos = vocabulary.closing;
    out.set("tokenizer.ggml.add_eos_token", true);
  }
  set_special_tokens(vocabulary, out);
  if (!vocabulary.chat_template.empty()) out.set("tokenizer.chat_template", vocabulary.chat_template);
}

}  // namespace

void set_gguf_keys(const ModelDescription& model, GgufBuilder& out) {
  check_portability(model);
  out.set("general.architecture", model.keys.architecture);
  out.set("general.name", model.name);
  out.set("general.file_type", file_type(model));
  out.set("general.quantization_version", uint32_t{2});
  for (const SamplingKey& key : sampling_keys) {
    const auto advice = model.sampling.find(key.name);
    if (advice == model.sampling.end()) continue;
    const float value = std::fmin(std::fmax(advice->second, -1e9F), 1e9F);
    key.is_integer ? out.set(key.gguf, static_cast<int32_t>(value)) : out.set(key.gguf, value);
  }
  set_model_keys(keys_with_draft_head(model), out);
  set_vocabulary(model.vocabulary, model.spec, out);
}

}  // namespace bramble
