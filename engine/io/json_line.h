// JSON as one line of valid UTF-8, whatever its strings hold.
#pragma once

#include <string>

namespace bramble {

// For either kind of nlohmann's JSON, whose own `dump` throws on broken UTF-8.
template <class AnyJson>
std::string json_line(const AnyJson& value) {
  return value.dump(-1, ' ', false, AnyJson::error_handler_t::replace);
}

}  // namespace bramble
