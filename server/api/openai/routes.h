// The routes of OpenAI's API, and those that llama-server adds to it.
#pragma once

#include <string>

#include "engine/catalog.h"
#include "server/api/api_error.h"
#include "server/api/embedding.h"
#include "server/api/generation.h"

namespace bramble::openai {

Json model_object(const CatalogEntry& entry, int64_t created);
Json model_list(const std::vector<CatalogEntry>& entries, int64_t created);

Embedding read_embeddings(const ParsedRequest& parsed);
Embedding read_rerank(const ParsedRequest& parsed);

Generation read_chat_completion(const ParsedRequest& parsed);
Generation read_response(const ParsedRequest& parsed);
Generation read_completion(const ParsedRequest& parsed);

Generation read_infill(const ParsedRequest& parsed);
std::string apply_template(const ParsedRequest& parsed);
std::string tokenize(const ParsedRequest& parsed);
std::string detokenize(const ParsedRequest& parsed);

std::string error_object(const ApiError& error);

}  // namespace bramble::openai
