// The routes of Anthropic's API.
#pragma once

#include <string>

#include "engine/catalog.h"
#include "server/api/api_error.h"
#include "server/api/generation.h"

namespace bramble::anthropic {

// Whether a call is meant for this API, which shares some paths with OpenAI's.
bool is_addressed(const Call& call);

Json model_object(const CatalogEntry& entry, int64_t created);
Json model_list(const std::vector<CatalogEntry>& entries, int64_t created);

Generation read_message_request(const ParsedRequest& parsed);
std::string count_tokens(const ParsedRequest& parsed);

std::string error_object(const ApiError& error);

}  // namespace bramble::anthropic
