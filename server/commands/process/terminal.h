// What a terminal can show, and what it must never be sent.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace bramble {

// Whether the descriptor is a terminal that can redraw a line.
bool can_redraw(int descriptor);
// Whether it may also get colours and dim text, which NO_COLOR forbids.
bool can_style(int descriptor);

size_t terminal_columns(int descriptor);

// Valid UTF-8 that a terminal shows and cannot take for commands. Newlines and tabs stay, carriage returns
// go, and other control characters become visible signs.
std::string without_controls(std::string_view text);

}  // namespace bramble
