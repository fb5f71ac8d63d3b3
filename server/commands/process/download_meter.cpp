#include "server/commands/process/download_meter.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "server/commands/process/console.h"

namespace bramble {
namespace {

constexpr std::chrono::milliseconds bar_interval{100};
constexpr std::chrono::milliseconds log_interval{10'000};

std::string byte_count(double bytes) {
  if (bytes >= 1e9) return fmt::format("{:.2f} GB", bytes / 1e9);
  if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
  return fmt::format("{:.1f} kB", bytes / 1e3);
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// The name comes last, since a line that wraps cannot be redrawn and must be cut.
void draw_bar(const std::string& file, double fraction, const std::string& figures) {
  constexpr size_t bar_columns = 20;
  const std::string filled(static_cast<size_t>(fraction * bar_columns), '#');
  const std::string line = fmt::format("[{:<{}}] {}  {}", filled, bar_columns, figures, file);
  std::fprintf(stderr, "\r%s\x1b[K", line.substr(0, terminal_columns() - 1).c_str());
}

}  // namespace

void DownloadMeter::update(const std::string& file, uint64_t done, uint64_t total) {
  const Clock::time_point now = Clock::now();
  const bool on_terminal = can_draw_progress();
  const bool complete = total > 0 && done >= total;
  if (file != file_ || done < resumed_at_) {
    end_line();
    file_ = file;
    resumed_at_ = done;
    started_ = now;
  } else if (complete ? finished_ : now - shown_ < (on_terminal ? bar_interval : log_interval)) {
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
  if (!on_terminal) return log_info(fmt::format("downloading {}: {}", file, figures));
  draw_bar(file, fraction, figures);
  line_open_ = true;
  if (complete) end_line();
}

void DownloadMeter::end_line() {
  if (line_open_) std::fputc('\n', stderr);
  line_open_ = false;
}

}  // namespace bramble
