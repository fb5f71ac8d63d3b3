#include "server/commands/client/event_reader.h"

#include <utility>

#include "server/commands/client/http_request.h"

namespace bramble {

std::vector<std::string> EventReader::push(std::string_view bytes) {
  constexpr size_t max_event_bytes = size_t{8} << 20U;
  constexpr std::string_view field = "data:";
  std::vector<std::string> events;
  for (const char byte : bytes) {
    if (byte != '\n') {
      if (byte != '\r') line_ += byte;
      continue;
    }
    if (line_.empty() && !data_.empty()) events.push_back(std::exchange(data_, {}));
    if (line_.starts_with(field)) {
      if (!data_.empty()) data_ += '\n';
      data_.append(line_, field.size() + (line_[field.size()] == ' ' ? 1 : 0));
    }
    line_.clear();
  }
  if (line_.size() + data_.size() > max_event_bytes) throw ConnectionError("the server's event is too long");
  return events;
}

}  // namespace bramble
