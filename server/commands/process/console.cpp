#include "server/commands/process/console.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace bramble {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool write_stdout(std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
}

}  // namespace

void start_logging(const std::string& level) {
  const auto color = variable("NO_COLOR").empty() ? spdlog::color_mode::automatic : spdlog::color_mode::never;
  spdlog::set_default_logger(spdlog::stderr_color_mt("bramble", color));
  spdlog::set_pattern("%H:%M:%S %^%l%$: %v");
  spdlog::set_level(spdlog::level::from_str(level));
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

bool can_draw_progress() {
  return isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb" && spdlog::should_log(spdlog::level::info);
}

}  // namespace bramble
