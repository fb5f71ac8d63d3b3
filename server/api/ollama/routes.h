// The routes of Ollama's API.
#pragma once

#include <string>

#include "server/api/api_error.h"
#include "server/api/embedding.h"
#include "server/api/generation.h"

namespace bramble::ollama {

void tags(Call& call, Service& service);
void running_models(Call& call, Service& service);
void version(Call& call, Service& service);
void refuse_change(Call& call, Service& service);
void show(Call& call, Service& service);

// Go's clients send that for a field which they have not set.
inline bool is_empty_string(const Field& field) {
  return field.json().is_string() && field.string().empty();
}

std::optional<std::string> unload_by_chat(const Field& body, const ModelCatalog& catalog);
std::optional<std::string> unload_by_generate(const Field& body, const ModelCatalog& catalog);
Generation read_chat_request(const ParsedRequest& parsed);
Generation read_generate_request(const ParsedRequest& parsed);
Embedding read_embed_request(const ParsedRequest& parsed);
Embedding read_embeddings_request(const ParsedRequest& parsed);

std::string error_object(const ApiError& error);

}  // namespace bramble::ollama
