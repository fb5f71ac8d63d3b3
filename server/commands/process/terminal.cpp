#include "server/commands/process/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/io/file.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

char32_t visible_form(char32_t code) {
  constexpr char32_t control_pictures = 0x2400;
  if (code == '\n' || code == '\t') return code;
  if (code < ' ') return control_pictures + code;
  return code >= 0x7F && code <= 0x9F ? replacement_character : code;
}

}  // namespace

bool can_redraw(int descriptor) {
  return isatty(descriptor) != 0 && environment("TERM") != "dumb";
}

bool can_style(int descriptor) {
  return can_redraw(descriptor) && environment("NO_COLOR").empty();
}

size_t terminal_columns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string without_controls(std::string_view text) {
  std::string shown;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    offset += character.size;
    if (character.code != '\r') append_utf8(shown, visible_form(character.code));
  }
  return shown;
}

}  // namespace bramble
