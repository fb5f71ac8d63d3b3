// The parts of web addresses.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// SCHEME://HOST:PORT in lower case, with the port even if it is the usual one. Empty if `url` is not one.
std::string origin_of(const std::string& url);

// For one part of a path, so a slash is encoded too.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

}  // namespace bramble
