#include "engine/hosted_model.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace bramble {

HostedModel::HostedModel(ModelDescription model, const std::optional<std::string>& chat_template,
                         size_t place)
    : description(std::move(model)),
      slot(place),
      kind(kind_of(description)),
      passages(kind == ModelKind::chat ? std::nullopt : std::optional(PassageMaker(description))),
      tokenizer(passages ? passages->tokenizer() : Tokenizer(description.vocabulary)),
      sampling(advised_settings(description.sampling)),
      infill_format_(InfillFormat::of(description.vocabulary)) {
  if (kind != ModelKind::chat) {
    template_fault_ = fmt::format("{} is not a chat model", description.name);
    return;
  }
  const Vocabulary& vocabulary = description.vocabulary;
  try {
    chat_format_.emplace(chat_template ? ChatTemplate(*chat_template, vocabulary) : ChatTemplate(vocabulary),
                         vocabulary);
  } catch (const TemplateError& error) {
    if (chat_template) throw;
    // A raw prompt needs no template, so the model is still of use.
    template_fault_ =
        fmt::format("the model's chat template cannot be used ({}); give another with --chat-template-file",
                    error.what());
    spdlog::warn("{}", template_fault_);
  }
}

const ChatFormat& HostedModel::chat_format() const {
  if (!chat_format_) throw InvalidRequest("prompt", template_fault_);
  return *chat_format_;
}

const InfillFormat& HostedModel::infill_format() const {
  if (infill_format_) return *infill_format_;
  throw InvalidRequest("suffix",
                       fmt::format("{} has no tokens for filling in the middle; use a model for code, "
                                   "such as Qwen2.5-Coder or Granite",
                                   description.name));
}

}  // namespace bramble
