#pragma once

#include "server/http/call.h"
#include "server/http/service.h"

namespace bramble {

// GET and HEAD of / and of every path under /page/. It needs no API key.
void serve_page(Call& call, const Service& service);

}  // namespace bramble
