// The routes of OpenAI's API, and those that llama-server adds to it.
#pragma once

#include <string>

#include "server/api/api_error.h"
#include "server/api/generation.h"

namespace bramble::openai {

void models(Call& call, Service& service);
void model(Call& call, Service& service);
void embeddings(Call& call, Service& service);

Generation read_chat_completion(const ParsedRequest& parsed);
Generation read_response(const ParsedRequest& parsed);
Generation read_completion(const ParsedRequest& parsed);

Generation read_infill(const ParsedRequest& parsed);
std::string apply_template(const ParsedRequest& parsed);
std::string tokenize(const ParsedRequest& parsed);
std::string detokenize(const ParsedRequest& parsed);

std::string error_object(const ApiError& error);

}  // namespace bramble::openai
