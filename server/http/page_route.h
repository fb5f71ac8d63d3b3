// The chat page, which needs no API key.
#pragma once

#include <string_view>

#include "server/http/call.h"

namespace bramble {

constexpr std::string_view page_path = "/page/";

// Answers / and every path under page_path. At /, a client that is not a browser gets the plain `greeting`.
void serve_page(Call& call, std::string_view greeting);

}  // namespace bramble
