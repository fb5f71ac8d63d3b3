// The fields that say how to generate, whatever the prompt is made from.
#pragma once

#include "engine/generate/request.h"
#include "server/openai/field.h"

namespace bramble {

// Fills all but the prompt and the logprobs settings. Throws ApiError or InvalidRequest.
Request read_sampling_fields(const Field& body);

}  // namespace bramble
