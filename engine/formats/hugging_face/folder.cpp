#include "engine/formats/hugging_face/folder.h"

#include <algorithm>

#include "engine/formats/hugging_face/safetensors.h"
#include "engine/formats/hugging_face/sentence_modules.h"
#include "engine/formats/hugging_face/tokenizer.h"
#include "engine/formats/special_tokens.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/io/saved_file.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

std::set<std::string> weight_files(const fs::path& folder) {
  if (!is_absent(folder / hf_weights_file)) return {hf_weights_file};
  if (!is_absent(folder / hf_index_file)) return read_hf_shards(folder / hf_index_file);
  throw_file_error(folder,
                   fmt::format("expected {} or {}, found neither (PyTorch's .bin files are not supported)",
                               hf_weights_file, hf_index_file));
}

// A checkpoint with a vision tower nests its text model, in one of two ways.
std::string unnested_name(std::string name) {
  constexpr std::string_view nest = "language_model.";
  if (name.starts_with(nest) || name.starts_with("model.language_model.")) {
    name.erase(name.find(nest), nest.size());
  }
  return name;
}

// An encoder is nested if it has a head, and the oldest files have TensorFlow's names for a norm's tensors.
std::string plain_encoder_name(std::string name) {
  for (const std::string_view nest : {"bert.", "roberta.", "nomic_bert."}) {
    if (name.starts_with(nest)) name.erase(0, nest.size());
  }
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

NamedTensors with_usual_names(const NamedTensors& tensors, const ModelSpec& spec) {
  const bool is_headless = tensors.contains("embed_tokens.weight");
  if (is_headless && spec.pooling.method == Pooling::none) {
    refuse(
        "the model has no head to write text with, and no {} that says how to pool its states; download "
        "that too, with the files that it names (`bramble pull` does)",
        hf_modules_file);
  }
  NamedTensors plain;
  for (const auto& [own_name, tensor] : tensors) {
    const std::string name = spec.encoder  ? plain_encoder_name(own_name)
                             : is_headless ? "model." + own_name
                                           : unnested_name(own_name);
    if (!plain.emplace(name, tensor).second) refuse("the tensor {} is listed twice", quote(name));
  }
  return plain;
}

NamedTensors gather_tensors(const fs::path& folder, const ModelSpec& spec) {
  NamedTensors tensors;
  for (const std::string& name : weight_files(folder)) {
    if (is_absent(folder / name)) throw_file_error(folder / name, "this shard is missing; download it too");
    const auto file = std::make_shared<const File>(folder / name);
    naming_file(file->path(), [&] {
      const uint64_t data_offset = safetensors_data_offset(file->read_up_to(0, 64));
      add_tensors(tensors, parse_safetensors(file->read_up_to(0, data_offset)), file, data_offset);
    });
  }
  return naming_file(folder, [&] {
    join_mxfp4(tensors);
    return with_usual_names(tensors, spec);
  });
}

// For config.json and generation_config.json. Ids out of range are placeholders, such as -1.
void apply_token_ids(const CheckedJson& config, Vocabulary& vocabulary) {
  const auto ids = [&](const CheckedJson& value) {
    std::vector<Token> found;
    for (const CheckedJson& item : value.is_array() ? value.items() : std::vector{value}) {
      const double id = item.number(-1);
      if (id >= 0 && id < static_cast<double>(vocabulary.tokens.size())) {
        found.push_back(static_cast<Token>(id));
      }
    }
    return found;
  };
  const auto member = [&](const char* key) { return config[key].or_else(config["text_config"][key]); };
  for (const Token id : ids(member("bos_token_id"))) vocabulary.bos = vocabulary.bos.value_or(id);
  for (const Token id : ids(member("eos_token_id"))) {
    vocabulary.eos = vocabulary.eos.value_or(id);
    vocabulary.end_tokens.push_back(id);
  }
  if (vocabulary.suppressed_tokens.empty()) vocabulary.suppressed_tokens = ids(member("suppress_tokens"));
}

std::optional<Token> named_token(const CheckedJson& value, const Vocabulary& vocabulary) {
  if (value.is_null()) return std::nullopt;
  const std::string text = value.is_object() ? value["content"].string() : value.string();
  if (const std::optional<Token> special = find_special_token(vocabulary, text)) return special;
  const auto found = std::ranges::find(vocabulary.tokens, text);
  if (found == vocabulary.tokens.end()) return std::nullopt;
  return static_cast<Token>(found - vocabulary.tokens.begin());
}

void apply_tokenizer_config(const CheckedJson& config, Vocabulary& vocabulary) {
  if (const auto bos = named_token(config["bos_token"], vocabulary)) vocabulary.bos = bos;
  if (const auto eos = named_token(config["eos_token"], vocabulary)) vocabulary.eos = eos;
  vocabulary.add_bos = vocabulary.bos && config["add_bos_token"].boolean(vocabulary.add_bos);
  if (!vocabulary.closing && config["add_eos_token"].boolean(false)) vocabulary.closing = vocabulary.eos;
  const CheckedJson templates = config["chat_template"];
  if (!templates.is_array()) {
    vocabulary.chat_template = templates.string("");
    return;
  }
  for (const CheckedJson& entry : templates.items()) {
    if (entry["name"].string() == "default") vocabulary.chat_template = entry["template"].string();
  }
}

SamplingAdvice read_generation_config(const CheckedJson& config) {
  SamplingAdvice advice = read_sampling_advice(config, &SamplingKey::hugging_face);
  if (!config["do_sample"].boolean(true)) advice["temperature"] = 0;
  // In transformers the penalty sees the whole text.
  if (advice.contains("repeat_penalty")) advice.try_emplace("repeat_last_n", -1);
  return advice;
}

std::string parse_template_file(std::string_view bytes) {
  std::string text = plain_text(bytes);
  require_jinja_tags(text);
  return text;
}

}  // namespace

std::set<std::string> read_hf_shards(const fs::path& index) {
  return naming_file(index, [&] { return safetensors_shards(CheckedJson::load(index)); });
}

ModelDescription read_hf_settings(const fs::path& folder) {
  const fs::path config_path = folder / "config.json";
  if (is_absent(config_path)) {
    if (!is_absent(folder / hf_weights_file) || !is_absent(folder / hf_index_file)) {
      throw_file_error(config_path, "this file is missing; download it too");
    }
    throw_file_error(folder,
                     "the folder holds no model as safetensors or as a .gguf; name any other file itself");
  }
  const CheckedJson config = CheckedJson::load(config_path);
  return naming_file(config_path, [&] {
    ModelDescription model{.keys = keys_from_config(config)};
    read_sentence_modules(folder, config, model.keys);
    model.spec = describe_model(model.keys, RopePairs::halves);
    return model;
  });
}

ModelDescription read_hf_model(const fs::path& folder) {
  ModelDescription model = read_hf_settings(folder);
  const NamedTensors tensors = gather_tensors(folder, model.spec);
  naming_file(folder, [&] {
    assign_roles(tensors, Naming::transformers, model);
    if (model.spec.pooling.method == Pooling::none && !tensors.contains("lm_head.weight") &&
        !CheckedJson::load(folder / "config.json")["tie_word_embeddings"].boolean(true)) {
      refuse("the tensor 'lm_head.weight' is missing, and config.json does not tie it to the embedding");
    }
  });
  if (const fs::path path = folder / "generation_config.json"; !is_absent(path)) {
    model.sampling = naming_file(path, [&] { return read_generation_config(CheckedJson::load(path)); });
  }
  return model;
}

Vocabulary read_hf_vocabulary(const fs::path& tokenizer_json) {
  if (is_absent(tokenizer_json)) {
    throw_file_error(tokenizer_json,
                     "this file is missing; download it too, or name another with --tokenizer");
  }
  Vocabulary vocabulary =
      naming_file(tokenizer_json, [&] { return parse_tokenizer_json(read_whole_file(tokenizer_json)); });
  const fs::path folder = tokenizer_json.parent_path();
  const auto apply_file = [&](const char* name, void (*apply)(const CheckedJson&, Vocabulary&)) {
    const fs::path path = folder / name;
    if (!is_absent(path)) naming_file(path, [&] { apply(CheckedJson::load(path), vocabulary); });
  };
  apply_file("generation_config.json", apply_token_ids);
  apply_file("config.json", apply_token_ids);
  apply_file("tokenizer_config.json", apply_tokenizer_config);
  if (const fs::path path = folder / "chat_template.jinja"; !is_absent(path)) {
    vocabulary.chat_template = naming_file(path, [&] { return parse_template_file(read_whole_file(path)); });
  }
  complete_special_tokens(vocabulary);
  return vocabulary;
}

}  // namespace bramble
