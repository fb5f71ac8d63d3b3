// Whether the model is to reason, and for how long, in the spellings of several APIs.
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
};

// Throws ApiError.
ReasoningFields read_reasoning_fields(const Field& body);

}  // namespace bramble
