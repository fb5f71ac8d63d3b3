#include "server/http/page_route.h"

#include <fmt/format.h>

#include "server/openai/json_text.h"

namespace bramble {

void serve_page(Call& call, const Service& /*service*/) {
  if (call.path() != "/") {
    throw ApiError(404, fmt::format("there is no file {}", quote_briefly(call.path())), "", "unknown_route");
  }
  call.answer(
      "Bramble serves the OpenAI API here. Give a client this address, followed by /v1, as its base URL.\n"
      "POST /v1/chat/completions\nGET  /v1/models\nGET  /health\nGET  /cluster\n",
      "text/plain; charset=utf-8");
}

}  // namespace bramble
