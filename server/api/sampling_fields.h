// The fields that say how to generate, whatever the prompt is made from. The APIs agree on most of their
// names.
#pragma once

#include <string>
#include <vector>

#include "engine/generate/request.h"
#include "server/api/parsed_request.h"

namespace bramble {

// All throw ApiError or InvalidRequest.

// Reads the members of `options`, which may be absent. Leaves out the prompt, the logprobs and the reply's
// format. A limit below `least_tokens` is refused, but for -1, which lifts the limit.
Request read_sampling_fields(const Field& options, const ParsedRequest& parsed, int64_t least_tokens = 1);
// A string or an array of them, or absent.
std::vector<std::string> read_stops(const Field& field);
// An array of them, or absent.
std::vector<Token> read_token_ids(const Field& field);
// `logprobs` as a boolean, and `top_logprobs`.
void read_logprobs_fields(const Field& body, Request& request);

}  // namespace bramble
