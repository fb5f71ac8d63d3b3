// Whether the model is to reason, and for how long. Clients mix the APIs' spellings, so each API takes all.
#pragma once

#include <optional>
#include <string>

#include "server/api/field.h"

namespace bramble {

// Each is absent if the request leaves it to the model.
struct ReasoningFields {
  std::optional<bool> is_enabled;
  std::optional<std::string> effort;
  std::optional<size_t> max_tokens;
  bool has_budget = false;  // which may be that of no limit

  // Takes this level, or none if it is empty, as far as the request has not said otherwise.
  void fall_back_on(const std::string& default_effort);
};

// Throws ApiError.
ReasoningFields read_reasoning_fields(const Field& body);

}  // namespace bramble
