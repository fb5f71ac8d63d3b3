#include "server/commands/process/progress_meter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/commands/process/console.h"

namespace bramble {

std::string progress_bar(double fraction) {
  constexpr size_t columns = 20;
  const std::string filled(static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * columns), '#');
  return fmt::format("[{:<{}}]", filled, columns);
}

std::chrono::milliseconds progress_interval() {
  return std::chrono::milliseconds(can_draw_progress() ? 100 : 10'000);
}

ProgressMeter::ProgressMeter(std::string label, uint64_t total)
    : label_(std::move(label)), total_(std::max<uint64_t>(total, 1)) {
  if (can_draw_progress()) show();
}

ProgressMeter::~ProgressMeter() {
  show_status("");
}

void ProgressMeter::update(uint64_t done) {
  done_ = std::min(done, total_);
  if (Clock::now() - shown_ < progress_interval()) return;
  shown_ = Clock::now();
  show();
}

void ProgressMeter::show() const {
  const double fraction = static_cast<double>(done_) / static_cast<double>(total_);
  std::string text = fmt::format("{}: {}%", label_, static_cast<int>(100 * fraction));
  if (const double seconds = std::chrono::duration<double>(shown_ - started_).count();
      seconds > 1 && done_ > 0 && done_ < total_) {
    const double left = std::ceil(seconds * (1 - fraction) / fraction);
    text += left < 100 ? fmt::format(", about {:.0f} s left", left)
                       : fmt::format(", about {:.0f} min left", left / 60);
  }
  can_draw_progress() ? show_status(progress_bar(fraction) + " " + text) : log_info(text);
}

}  // namespace bramble
