#include "server/commands/process/console.h"

#include <fcntl.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/os.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <utility>

#include "engine/io/outlet.h"
#include "engine/text/utf8.h"
#include "server/commands/process/terminal.h"

namespace bramble {
namespace {

std::atomic<bool> wants_progress = false;
std::mutex status_mutex;  // never held while waiting for a reader
std::string status_line;
bool is_prompt_open = false;

std::string styled(std::string_view text, std::string_view style) {
  static const bool is_allowed = can_style(STDERR_FILENO);
  return is_allowed ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

// Messages quote model files and other nodes, so they are made harmless too.
std::string log_line(spdlog::level::level_enum level, std::string_view message) {
  const char* colour = level >= spdlog::level::err    ? "1;31"
                       : level == spdlog::level::warn ? "1;33"
                       : level == spdlog::level::info ? "32"
                                                      : "36";
  const std::tm now = spdlog::details::os::localtime();
  const spdlog::string_view_t name = spdlog::level::to_string_view(level);
  return fmt::format("{:02}:{:02}:{:02} {}: {}\n", now.tm_hour, now.tm_min, now.tm_sec,
                     styled({name.data(), name.size()}, colour), without_controls(message));
}

std::string dropped_lines_notice(uint64_t lines) {
  return log_line(spdlog::level::warn, fmt::format("dropped {} log line{} that stderr did not take", lines,
                                                   lines == 1 ? "" : "s"));
}

Outlet& error_outlet() {
  static auto* const outlet = new Outlet(STDERR_FILENO, dropped_lines_notice);
  return *outlet;
}

bool outputs_are_one_file() {
  struct stat output{};
  struct stat error{};
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
         output.st_dev == error.st_dev && output.st_ino == error.st_ino;
}

// One file needs one order. Two must not wait for each other: a root reads its local workers' stdout.
Outlet& output_outlet() {
  static auto* const outlet =
      outputs_are_one_file() ? &error_outlet() : new Outlet(STDOUT_FILENO, dropped_lines_notice);
  return *outlet;
}

// Needs status_mutex. A reader that is behind gets no progress, which would be stale and fill the queue.
// Spaces erase the old line, so that progress is plain text. It has no more columns than bytes.
void redraw_status(std::string line) {
  if (error_outlet().is_behind()) line.clear();
  if (line == status_line) return;
  error_outlet().send(fmt::format("\r{:{}}\r{}", "", status_line.size(), line));
  status_line = std::move(line);
}

class LogSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::string line = log_line(message.level, {message.payload.data(), message.payload.size()});
    std::unique_lock lock(status_mutex);
    if (std::exchange(is_prompt_open, false)) error_outlet().send("\n");
    std::string status = status_line;
    redraw_status("");
    error_outlet().offer(std::move(line));
    redraw_status(std::move(status));
    lock.unlock();
    error_outlet().settle();
  }

  void flush_() override {}
};

std::string for_stdout(std::string_view text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  return is_terminal ? without_controls(text) : std::string(text);
}

}  // namespace

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) != -1) continue;
    // Each takes the lowest free number. A result that is written to a closed stdout must still be an error.
    if (open("/dev/null", descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY) < 0) open("/", O_PATH);
  }
}

void start_logging(const std::string& level) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("bramble", std::make_shared<LogSink>()));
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
  show_status("");
  output_outlet().flush();
  const std::string bytes = for_stdout(text);
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  }
}

void announce(std::string_view text) {
  show_status("");
  output_outlet().send(for_stdout(text));
  output_outlet().settle();
}

void print_aside(std::string_view text, Tone tone) {
  show_status("");
  const std::string shown = without_controls(text);
  error_outlet().send(tone == Tone::plain ? shown : styled(shown, tone == Tone::dim ? "2" : "31"));
  error_outlet().settle();
}

void print_error(std::string_view message) {
  print_aside(fmt::format("bramble: error: {}\n", message));
}

bool flush_console(std::chrono::steady_clock::time_point deadline) {
  const bool has_errors_out = error_outlet().flush(deadline);
  return output_outlet().flush(deadline) && has_errors_out;
}

bool set_prompt_open(bool is_open) {
  if (isatty(STDERR_FILENO) == 0) return is_open;
  std::unique_lock lock(status_mutex);
  const bool was_open = std::exchange(is_prompt_open, is_open);
  lock.unlock();
  error_outlet().flush();  // the line editor writes to the terminal by itself
  return was_open;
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
  std::unique_lock lock(status_mutex);
  redraw_status(std::move(line));
  lock.unlock();
  error_outlet().settle();
}

}  // namespace bramble
