#pragma once

#include "engine/engine.h"
#include "server/commands/process/console.h"

namespace bramble {

// The root logs how loading goes, and a failure is reported by whoever catches it. That leaves the changes.
inline auto status_logger() {
  return [was_ready = false](const EngineStatus& status) mutable {
    if (status.state == EngineState::ready) log_info("ready");
    if (status.state == EngineState::regrouping && was_ready) log_warning(status.message);
    was_ready = status.state == EngineState::ready;
  };
}

}  // namespace bramble
