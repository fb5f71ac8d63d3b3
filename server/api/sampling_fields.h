// The fields that say how to generate, whatever the prompt is made from.
#pragma once

#include "engine/generate/request.h"
#include "server/api/field.h"

namespace bramble {

// Leaves out the prompt, the logprobs and the reply's format. Throws ApiError or InvalidRequest.
Request read_sampling_fields(const Field& body, const SamplingSettings& defaults,
                             std::optional<size_t> default_max_tokens = {});

}  // namespace bramble
