// Results go to stdout, and everything else to stderr.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Makes stderr spdlog's default destination.
void start_logging(const std::string& level);

void log_info(std::string_view message);
void log_warning(std::string_view message);

// Writes to stdout and flushes. Throws std::system_error if the text is lost, as on a full disk.
void print_result(std::string_view text);

// The same, for text whose loss is no reason to stop.
void announce(std::string_view text);

// Whether stderr is a terminal that can redraw a line, and the log level lets progress be shown.
bool can_draw_progress();

}  // namespace bramble
