#include "engine/formats/hugging_face/sentence_modules.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr const char* transformer_settings_file = "sentence_bert_config.json";
constexpr const char* model_settings_file = "config_sentence_transformers.json";

struct SentenceModules {
  std::string pooling_file;  // empty without a Pooling module
  bool normalize = false;
};

template <class Read>
void read_if_present(const fs::path& path, const Read& read) {
  if (!is_absent(path)) naming_file(path, [&] { read(CheckedJson::load(path)); });
}

// Python names a class by its whole path, which changes between versions.
std::string class_name(const std::string& path) {
  return path.substr(path.rfind('.') + 1);
}

SentenceModules list_modules(const fs::path& folder) {
  SentenceModules modules;
  read_if_present(folder / hf_modules_file, [&](const CheckedJson& list) {
    for (const CheckedJson& module : list.items()) {
      const std::string name = class_name(module["type"].string());
      const std::string path = module["path"].string("");
      if (name == "Pooling") {
        modules.pooling_file = path + "/config.json";
        if (!is_contained_path(modules.pooling_file)) {
          refuse("the module in {} lies outside the model's folder", quote(path));
        }
      } else if (name == "Normalize") {
        modules.normalize = true;
      } else if (name != "Transformer") {
        refuse("the module {} is not supported; supported: Transformer, Pooling, Normalize", quote(name));
      } else if (!path.empty()) {
        refuse("a Transformer module in a folder of its own, {}, is not supported", quote(path));
      }
    }
  });
  return modules;
}

// Older files have a flag for each mode, and newer ones a name or a list of names.
Pooling read_pooling_mode(const CheckedJson& config) {
  std::vector<std::string> modes;
  if (const CheckedJson named = config["pooling_mode"]; !named.is_null()) {
    for (const CheckedJson& mode : named.is_array() ? named.items() : std::vector{named}) {
      modes.push_back(mode.string());
    }
  } else {
    constexpr std::string_view prefix = "pooling_mode_";
    for (const auto& [key, value] : config.members()) {
      if (key.starts_with(prefix) && value.boolean(false)) modes.push_back(key.substr(prefix.size()));
    }
  }
  const std::string mode = fmt::format("{}", fmt::join(modes, " with "));
  if (mode.empty() || mode == "mean" || mode == "mean_tokens") return Pooling::mean;
  if (mode == "cls" || mode == "cls_token") return Pooling::cls;
  if (mode == "lasttoken") return Pooling::last;
  refuse("the pooling {} is not supported; supported: mean, cls, lasttoken", quote(mode));
}

void read_score_activation(const CheckedJson& value, ModelKeys& keys) {
  if (value.is_null() || keys.count(ModelKeys::pooling_type, 0) != static_cast<uint64_t>(Pooling::rank)) {
    return;
  }
  const std::string name = class_name(value.string());
  if (name != "Sigmoid" && name != "Identity") {
    refuse("the activation {} is not supported for a score; supported: Sigmoid, Identity", quote(name));
  }
  keys.set_flag(ModelKeys::pooling_sigmoid, name == "Sigmoid");
}

// A tokenizer without a limit states 1e30.
void read_max_tokens(const CheckedJson& value, ModelKeys& keys) {
  if (value.is_null()) return;
  keys.set_count(ModelKeys::pooling_max_tokens,
                 static_cast<uint64_t>(std::clamp(value.number(), 0.0, 0x1p31)));
}

}  // namespace

std::vector<std::string> sentence_module_files(const fs::path& folder) {
  std::vector<std::string> files{transformer_settings_file, model_settings_file};
  if (const SentenceModules modules = list_modules(folder); !modules.pooling_file.empty()) {
    files.push_back(modules.pooling_file);
  }
  return files;
}

void read_sentence_modules(const fs::path& folder, const CheckedJson& config, ModelKeys& keys) {
  const SentenceModules modules = list_modules(folder);
  if (!modules.pooling_file.empty()) {
    const fs::path path = folder / modules.pooling_file;
    if (is_absent(path)) throw_file_error(path, "this file is missing; download it too");
    const Pooling mode = naming_file(path, [&] { return read_pooling_mode(CheckedJson::load(path)); });
    keys.set_count(ModelKeys::pooling_type, static_cast<uint64_t>(mode));
  } else if (!family_named(keys.architecture).is_encoder) {
    return;
  }
  keys.set_flag(ModelKeys::pooling_normalize, modules.normalize);

  // Where two files say the same thing, the later one counts.
  naming_file(folder / "config.json", [&] {
    if (!keys.has("attention.causal")) keys.set_flag("attention.causal", config["is_causal"].boolean(true));
    read_score_activation(config["sentence_transformers"]["activation_fn"].or_else(
                              config["sbert_ce_default_activation_function"]),
                          keys);
  });
  read_if_present(folder / "tokenizer_config.json",
                  [&](const CheckedJson& settings) { read_max_tokens(settings["model_max_length"], keys); });
  read_if_present(folder / transformer_settings_file, [&](const CheckedJson& settings) {
    read_max_tokens(settings["max_seq_length"], keys);
    if (settings["do_lower_case"].boolean(false)) keys.set_flag(ModelKeys::pooling_lowers_case, true);
  });
  read_if_present(folder / model_settings_file, [&](const CheckedJson& settings) {
    read_score_activation(settings["activation_fn"], keys);
    if (!settings["prompts"][settings["default_prompt_name"].string("")].string("").empty()) {
      refuse("a prompt before every text (default_prompt_name) is not supported");
    }
  });
}

}  // namespace bramble
