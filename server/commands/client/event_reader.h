// Takes server-sent events apart, however the bytes are cut.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bramble {

class EventReader {
 public:
  // The data of each event that these bytes complete. Throws ConnectionError for one without end.
  std::vector<std::string> push(std::string_view bytes);

 private:
  std::string line_;
  std::string data_;
};

}  // namespace bramble
