#pragma once

#include "server/http/call.h"
#include "server/http/service.h"

namespace bramble {

// POST /v1/chat/completions. Whatever can be refused is refused before a stream opens.
void chat_completions(Call& call, const Service& service);

}  // namespace bramble
