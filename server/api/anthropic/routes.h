// The routes of Anthropic's API.
#pragma once

#include <string>

#include "server/api/api_error.h"
#include "server/api/generation.h"

namespace bramble::anthropic {

// Whether a call is meant for this API, which shares some paths with OpenAI's.
bool is_addressed(const Call& call);

void models(Call& call, Service& service);
void model(Call& call, Service& service);

Generation read_message_request(const ParsedRequest& parsed);
std::string count_tokens(const ParsedRequest& parsed);

std::string error_object(const ApiError& error);

}  // namespace bramble::anthropic
