// The routes of OpenAI's API, and those that llama-server adds to it.
#pragma once

#include "server/api/api_error.h"
#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble::openai {

void models(Call& call, Service& service);
void model(Call& call, Service& service);
void chat_completions(Call& call, Service& service);
void completions(Call& call, Service& service);
void responses(Call& call, Service& service);
void embeddings(Call& call, Service& service);

void apply_template(Call& call, Service& service);
void tokenize(Call& call, Service& service);
void detokenize(Call& call, Service& service);

void answer_error(Call& call, const ApiError& error);

}  // namespace bramble::openai
