#include "engine/generate/prefill_log.h"

#include <fmt/format.h>

#include <cmath>

namespace bramble {

std::optional<std::string> PrefillLog::line_for(const PrefillProgress& progress) {
  constexpr double seconds_between_lines = 30;
  const auto [total, cached, processed, seconds] = progress;
  if (seconds < last_line_seconds_ + seconds_between_lines || processed <= cached || processed >= total) {
    return std::nullopt;
  }
  last_line_seconds_ = seconds;
  const double speed = static_cast<double>(processed - cached) / seconds;
  return fmt::format("reading a prompt: {} of {} tokens ({} cached) at {:.1f}/s, about {:.0f} min left",
                     processed, total, cached, speed,
                     std::ceil(static_cast<double>(total - processed) / speed / 60));
}

}  // namespace bramble
