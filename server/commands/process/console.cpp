#include "server/commands/process/console.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <utility>

#include "engine/text/utf8.h"
#include "server/commands/process/terminal.h"

namespace bramble {
namespace {

std::atomic<bool> wants_progress = false;
std::mutex status_mutex;
std::string status_line;
bool is_prompt_open = false;

// Spaces erase the old line, so that progress is plain text. It has no more columns than bytes.
void redraw_status(const std::string& old_line, const std::string& line) {
  if (old_line == line) return;
  std::fprintf(stderr, "\r%*s\r%s", static_cast<int>(old_line.size()), "", line.c_str());
}

// Messages quote model files and other nodes, so they are made harmless too.
class LogSink : public spdlog::sinks::stderr_color_sink_mt {
 public:
  LogSink()
      : spdlog::sinks::stderr_color_sink_mt(can_style(STDERR_FILENO) ? spdlog::color_mode::always
                                                                     : spdlog::color_mode::never) {}

  void log(const spdlog::details::log_msg& message) override {
    const std::string text = without_controls({message.payload.data(), message.payload.size()});
    spdlog::details::log_msg harmless = message;
    harmless.payload = text;
    const std::lock_guard lock(status_mutex);
    if (std::exchange(is_prompt_open, false)) std::fputc('\n', stderr);
    redraw_status(status_line, "");
    spdlog::sinks::stderr_color_sink_mt::log(harmless);
    redraw_status("", status_line);
  }
};

bool write_stdout(std::string_view text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  show_status("");
  const std::string bytes = is_terminal ? without_controls(text) : std::string(text);
  return std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0;
}

}  // namespace

void start_logging(const std::string& level) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("bramble", std::make_shared<LogSink>()));
  spdlog::set_pattern("%H:%M:%S %^%l%$: %v");
  spdlog::set_level(spdlog::level::from_str(level));
  wants_progress = can_redraw(STDERR_FILENO) && spdlog::should_log(spdlog::level::info);
}

void quieten_log() {
  if (spdlog::get_level() == spdlog::level::info) spdlog::set_level(spdlog::level::warn);
}

void log_info(std::string_view message) {
  spdlog::info("{}", message);
}

void log_warning(std::string_view message) {
  spdlog::warn("{}", message);
}

void print_result(std::string_view text) {
  if (!write_stdout(text)) throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
}

void announce(std::string_view text) {
  write_stdout(text);
}

void print_aside(std::string_view text, Tone tone) {
  show_status("");
  std::string shown = without_controls(text);
  if (tone != Tone::plain && can_style(STDERR_FILENO)) {
    shown = fmt::format("\x1b[{}m{}\x1b[0m", tone == Tone::dim ? 2 : 31, shown);
  }
  std::fputs(shown.c_str(), stderr);
}

bool set_prompt_open(bool is_open) {
  if (isatty(STDERR_FILENO) == 0) return is_open;
  const std::lock_guard lock(status_mutex);
  return std::exchange(is_prompt_open, is_open);
}

bool can_draw_progress() {
  return wants_progress;
}

void show_status(std::string_view text) {
  if (!can_draw_progress()) return;
  // A line that wraps cannot be redrawn.
  std::string line = without_controls(text).substr(0, terminal_columns(STDERR_FILENO) - 1);
  line.resize(valid_utf8_prefix(line));
  std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  const std::lock_guard lock(status_mutex);
  redraw_status(status_line, line);
  status_line = std::move(line);
}

}  // namespace bramble
