// Results go to stdout, and everything else to stderr. No text can send a control sequence to a terminal.
// A reader that stops holds up only results and prompts. Other text waits in a queue, or is dropped.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace bramble {

// Fills those of descriptors 0 to 2 that are closed, or a socket would get one, and the log with it. Call it
// before anything is opened.
void reserve_standard_descriptors();

// Makes stderr spdlog's default destination.
void start_logging(const std::string& level);
// Turns the level info into warn, once routine messages would be in the way.
void quieten_log();

void log_info(std::string_view message);
void log_warning(std::string_view message);

// Writes to stdout and flushes. Throws std::system_error if the text is lost, as on a full disk.
void print_result(std::string_view text);

// Writes to stdout, for text whose loss or delay is no reason to stop.
void announce(std::string_view text);

enum class Tone { plain, dim, alarming };

// Writes to stderr, whatever the log level.
void print_aside(std::string_view text, Tone tone = Tone::plain);

// An aside that says why the program ends.
void print_error(std::string_view message);

// How long a process that must end waits for a reader to take its last lines.
constexpr std::chrono::seconds last_lines_time{2};

// Waits until all text is written. False if the deadline came first.
bool flush_console(std::chrono::steady_clock::time_point deadline);

// While a prompt is open, a log message ends its line first, which closes it. Returns whether it was open.
bool set_prompt_open(bool is_open);

// Whether stderr is a terminal that can redraw a line, and the log level lets progress be shown.
bool can_draw_progress();

// If progress can be drawn, replaces the line that stands below the log; an empty text removes it. Results
// and asides remove it too. The cursor must be at the start of a line.
void show_status(std::string_view text);

}  // namespace bramble
