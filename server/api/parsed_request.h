// All that a request is read with, in any API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/hosted_model.h"
#include "server/api/field.h"

namespace bramble {

// The server's settings for requests that give none.
struct RequestDefaults {
  SamplingAdvice sampling;  // in place of the model's own
  std::optional<uint64_t> seed;
  std::optional<size_t> max_tokens;
  std::string system;            // empty for none
  std::string reasoning_effort;  // likewise
};

struct ParsedRequest {
  Field body;
  JsonParser& parser;  // that read the body; for JSON within its strings
  const HostedModel& model;
  const RequestDefaults& defaults;
};

}  // namespace bramble
