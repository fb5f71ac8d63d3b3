#include "server/commands/root/inputs.h"

#include <fmt/format.h>

#include <memory>

#include "engine/formats/synthetic.h"
#include "engine/io/file.h"
#include "engine/io/saved_file.h"
#include "engine/sources/model_list.h"
#include "engine/text/chat/chat_template.h"
#include "engine/text/chat/reply_format.h"
#include "server/commands/process/console.h"
#include "server/commands/process/download_meter.h"
#include "server/settings/text_file.h"

namespace bramble {

void require_model(const Settings& settings) {
  if (!settings.model.empty()) return;
  if (!settings.other_models.empty()) {
    throw UsageError("--models adds to a default model, but no model was given; name one with --model");
  }
  throw UsageError(
      "no model was given; add --model with a file, a folder or a Hugging Face name such as "
      "HuggingFaceTB/SmolLM2-135M-Instruct");
}

ModelSource model_source(const Settings& settings, const std::stop_token& stop) {
  require_model(settings);
  return {.model = settings.model,
          .tokenizer = settings.tokenizer,
          .cache_dir = settings.cache_dir,
          .on_progress = [meter = std::make_shared<DownloadMeter>()](
                             const std::string& file, uint64_t done,
                             uint64_t total) { meter->update(file, done, total); },
          .stop = stop,
          .is_reply_marker = is_reply_marker};
}

ModelDescription open_chosen_model(const Settings& settings, const std::stop_token& stop) {
  ModelDescription model = open_model(model_source(settings, stop));
  if (!settings.quantize) return model;
  quantize_on_read(model, *settings.quantize);
  const WeightType type = model.tensors.at(typical_matrix(model.spec).id).type;
  if (type != *settings.quantize) {
    // No warning, as the shipped settings ask for q8_0 whatever the model.
    log_info(fmt::format("--quantize converts only float weights, so those of {} stay {}", model.name,
                         type_info(type).name));
  }
  return model;
}

std::optional<ModelDescription> open_draft_model(const Settings& settings, const std::stop_token& stop) {
  if (settings.draft_model.empty()) return std::nullopt;
  if (!settings.speculate) {
    log_warning("--draft-model is not used, since --speculate is off");
    return std::nullopt;
  }
  ModelSource source = model_source(settings, stop);
  source.model = settings.draft_model;
  // Any other file's own vocabulary is what shows whether it matches.
  if (!source.model.ends_with(".m")) source.tokenizer.clear();
  try {
    ModelDescription draft = open_model(source);
    if (settings.quantize) quantize_on_read(draft, *settings.quantize);
    return draft;
  } catch (const ModelError& error) {
    throw ModelError(fmt::format("--draft-model: {}", error.what()));
  }
}

std::vector<ListedModel> listed_models(const Settings& settings) {
  std::vector<ListedModel> listed;
  Settings own = settings;
  own.tokenizer.clear();
  for (const std::string& entry : settings.other_models) {
    for (const std::string& model : models_named_by(entry)) {
      own.model = model;
      std::string name = model_name(model);
      // A blob of Ollama's has its name inside.
      if (name.empty()) name = std::filesystem::path(model).filename();
      listed.push_back({std::move(name), needs_download(model_source(own, {})),
                        [own](const std::stop_token& stop) { return open_chosen_model(own, stop); }});
    }
  }
  return listed;
}

void require_model_or_shape(const Settings& settings) {
  if (settings.shape.empty() && settings.model.empty()) {
    throw UsageError("give --model, or a --shape such as llama-8b");
  }
}

ModelDescription open_model_or_shape(const Settings& settings, const std::stop_token& stop) {
  if (settings.shape.empty()) return open_chosen_model(settings, stop);
  return synthetic_model(settings.shape, settings.quantize.value_or(WeightType::q4_0));
}

std::optional<std::string> read_chat_template(const Settings& settings) {
  if (settings.chat_template_file.empty()) return std::nullopt;
  std::string source = read_text_file(settings.chat_template_file, "the chat template");
  const std::string name = settings.chat_template_file.string();
  try {
    const ChatTemplate parsed(source, "", "");
  } catch (const TemplateError& error) {
    throw std::runtime_error(fmt::format("the chat template '{}' is faulty at {}", name, error.what()));
  }
  naming_file(settings.chat_template_file, [&] { require_jinja_tags(source); });
  return source;
}

std::string read_prompt(const Settings& settings, std::string_view file_flag) {
  if (settings.prompt.has_value() == !settings.prompt_file.empty()) {
    throw UsageError(fmt::format("give either --prompt TEXT or {} FILE{}", file_flag,
                                 settings.prompt ? ", not both" : ""));
  }
  if (settings.prompt) return *settings.prompt;
  std::string text = read_text_file(settings.prompt_file, "the text");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace bramble
