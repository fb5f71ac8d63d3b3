// A model that is open, with all that turns a request into its tokens. Its weights need not be loaded.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "engine/embed/model_kind.h"
#include "engine/embed/passage.h"
#include "engine/generate/request.h"
#include "engine/text/chat/chat_format.h"
#include "engine/text/infill.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

// Thread-safe.
class HostedModel {
 public:
  // `chat_template` is Jinja source in place of the model's. Throws if it is faulty, or for an unsupported
  // tokenizer.
  explicit HostedModel(ModelDescription model, const std::optional<std::string>& chat_template = {},
                       size_t place = 0);

  // Both throw InvalidRequest, with the remedy, if the model has none.
  const ChatFormat& chat_format() const;
  const InfillFormat& infill_format() const;
  bool can_chat() const { return chat_format_.has_value(); }
  bool can_infill() const { return infill_format_.has_value(); }

  const ModelDescription description;
  const size_t slot;  // in the catalog
  const ModelKind kind;
  const std::optional<PassageMaker> passages;  // unless it is a chat model
  const Tokenizer tokenizer;
  const SamplingSettings sampling;  // for what a request leaves unsaid

  // The engine sets these whenever it loads the model.
  std::atomic<size_t> context = 0;
  std::atomic<bool> takes_checkpoints = false;  // so that it has a use for a request's landmarks
  // More nodes have come since, so it should be loaded again before a request is measured against it.
  std::atomic<bool> context_may_grow = false;

 private:
  std::optional<ChatFormat> chat_format_;
  std::string template_fault_;
  std::optional<InfillFormat> infill_format_;
};

}  // namespace bramble
