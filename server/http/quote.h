#pragma once

#include <string>
#include <string_view>

namespace bramble {

// A client's text for a message or a log line: in quotes, escaped, and cut short if long.
std::string quote_briefly(std::string_view text);

}  // namespace bramble
