// Says how far a slow prefill has come. An agent's prompt can take minutes, and its client shows nothing.
#pragma once

#include <optional>
#include <string>

#include "engine/generate/event.h"

namespace bramble {

class PrefillLog {
 public:
  // At most one in half a minute, and none for a prefill that is shorter or done.
  std::optional<std::string> line_for(const PrefillProgress& progress);

 private:
  double last_line_seconds_ = 0;
};

}  // namespace bramble
