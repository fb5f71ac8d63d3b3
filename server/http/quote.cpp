#include "server/http/quote.h"

#include <nlohmann/json.hpp>

#include "engine/io/json_line.h"

namespace bramble {

std::string quote_briefly(std::string_view text) {
  constexpr size_t max_size = 80;
  return json_line(
      nlohmann::json(std::string(text.substr(0, max_size)) + (text.size() > max_size ? "..." : "")));
}

}  // namespace bramble
