// Results go to stdout, and everything else to stderr. No text can send a control sequence to a terminal.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Makes stderr spdlog's default destination.
void start_logging(const std::string& level);
// Turns the level info into warn, once routine messages would be in the way.
void quieten_log();

void log_info(std::string_view message);
void log_warning(std::string_view message);

// Writes to stdout and flushes. Throws std::system_error if the text is lost, as on a full disk.
void print_result(std::string_view text);

// The same, for text whose loss is no reason to stop.
void announce(std::string_view text);

enum class Tone { plain, dim, alarming };

// Writes to stderr, whatever the log level.
void print_aside(std::string_view text, Tone tone = Tone::plain);

// While a prompt is open, a log message ends its line first, which closes it. Returns whether it was open.
bool set_prompt_open(bool is_open);

// Whether stderr is a terminal that can redraw a line, and the log level lets progress be shown.
bool can_draw_progress();

// If progress can be drawn, replaces the line that stands below the log; an empty text removes it. Results
// and asides remove it too. The cursor must be at the start of a line.
void show_status(std::string_view text);

}  // namespace bramble
