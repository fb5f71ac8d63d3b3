// The routes that generate text. Whatever can be refused is refused before a stream opens.
#pragma once

#include "server/http/call.h"
#include "server/http/service.h"

namespace bramble {

void chat_completions(Call& call, const Service& service);
void completions(Call& call, const Service& service);
void responses(Call& call, const Service& service);

}  // namespace bramble
