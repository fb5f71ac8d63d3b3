// JSON as one line of valid UTF-8, whatever its strings hold.
#pragma once

#include <string>

namespace bramble {

// nlohmann's own `dump` throws on broken UTF-8. A template, so that this header needs none of the library's.
template <class AnyJson>
std::string json_line(const AnyJson& value) {
  return value.dump(-1, ' ', false, AnyJson::error_handler_t::replace);
}

}  // namespace bramble
