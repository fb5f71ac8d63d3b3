#include "server/commands/process/download_meter.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/commands/process/byte_count.h"
#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"

namespace bramble {

void DownloadMeter::update(const std::string& file, uint64_t done, uint64_t total) {
  const Clock::time_point now = Clock::now();
  const bool complete = total > 0 && done >= total;
  if (file != file_ || done < resumed_at_) {
    file_ = file;
    resumed_at_ = done;
    started_ = now;
  } else if (complete ? finished_ : now - shown_ < progress_interval()) {
    return;
  }
  shown_ = now;
  finished_ = complete;

  const double fraction =
      total == 0 ? 0 : std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  std::string figures = total == 0 ? byte_count(static_cast<double>(done))
                                   : fmt::format("{}% of {}", static_cast<int>(100 * fraction),
                                                 byte_count(static_cast<double>(total)));
  if (now > started_) {
    const std::chrono::duration<double> elapsed = now - started_;
    figures += fmt::format(", {}/s", byte_count(static_cast<double>(done - resumed_at_) / elapsed.count()));
  }
  // The name comes last, since a long line is cut.
  show_status(complete ? "" : fmt::format("{} {}  {}", progress_bar(fraction), figures, file));
  if (complete || !can_draw_progress()) log_info(fmt::format("downloading {}: {}", file, figures));
}

DownloadMeter::~DownloadMeter() {
  show_status("");
}

}  // namespace bramble
