#include "server/commands/chat/keyboard.h"

#include <poll.h>
#include <unistd.h>

#include <cwctype>

#include "engine/text/utf8.h"

namespace bramble {

std::optional<char32_t> read_key(const std::stop_token& stop, const std::function<void()>& meanwhile) {
  constexpr int stop_check_milliseconds = 200;
  for (std::string bytes; !stop.stop_requested();) {
    if (meanwhile) meanwhile();
    pollfd wait{STDIN_FILENO, POLLIN, 0};
    if (poll(&wait, 1, stop_check_milliseconds) <= 0) continue;
    char byte = 0;
    if (read(STDIN_FILENO, &byte, 1) != 1) break;
    bytes += byte;
    const Utf8Character character = read_utf8(bytes, 0);
    if (character.state != Utf8Character::State::incomplete) return character.code;
  }
  return std::nullopt;
}

std::wstring read_paste(const std::stop_token& stop) {
  constexpr std::wstring_view end_mark = L"\x1b[201~";
  constexpr char32_t control_c = 3;  // the way out if the mark never comes
  std::wstring sent;
  while (!sent.ends_with(end_mark)) {
    const std::optional<char32_t> key = read_key(stop);
    if (!key || *key == control_c) return {};
    sent += static_cast<wchar_t>(*key);
  }
  std::wstring text;
  for (size_t i = 0; i < sent.size() - end_mark.size(); ++i) {
    const wchar_t letter = sent[i] == '\r' && sent[i + 1] != '\n' ? L'\n' : sent[i];
    if (letter == '\n' || letter == '\t' || std::iswcntrl(letter) == 0) text += letter;
  }
  return text;
}

HeldKeys::HeldKeys() {
  termios modes{};
  if (tcgetattr(STDIN_FILENO, &modes) != 0) return;
  earlier_ = modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ECHO | ICANON);
  modes.c_iflag &= ~static_cast<tcflag_t>(ICRNL);
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

HeldKeys::~HeldKeys() {
  if (earlier_) tcsetattr(STDIN_FILENO, TCSANOW, &*earlier_);
}

}  // namespace bramble
