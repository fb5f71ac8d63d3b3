// What lists of models say of one.
#pragma once

#include <cstdint>
#include <string>

#include "engine/hosted_model.h"

namespace bramble {

struct ModelSummary {
  std::string name;
  ModelKind kind = ModelKind::chat;
  std::string family;       // as GGUF names it
  std::string weight_type;  // of most of its weights, as they are loaded
  std::string digest;       // in hex; changes with its files
  uint64_t parameters = 0;
  uint64_t bytes = 0;  // of its weights in that form
  size_t width = 0;
  size_t trained_context = 0;
  SamplingAdvice sampling;
  std::string chat_template;
  bool may_reason = false;
  bool can_infill = false;
};

ModelSummary summarize(const HostedModel& hosted);

}  // namespace bramble
