// The terminal on stdin, below the line editor.
#pragma once

#include <termios.h>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

namespace bramble {

// Waits for a character in UTF-8. None once the terminal is gone or a stop is requested. `meanwhile` is
// called a few times a second.
std::optional<char32_t> read_key(const std::stop_token& stop, const std::function<void()>& meanwhile = {});

// What a terminal sends after the mark that starts a paste, with "\n" for each line's end and no other
// controls but tabs.
std::wstring read_paste(const std::stop_token& stop);

// While it lives, keys are not shown, and wait unchanged for the next prompt. Ctrl-C stays a signal.
class HeldKeys {
 public:
  HeldKeys();
  HeldKeys(const HeldKeys&) = delete;
  ~HeldKeys();

 private:
  std::optional<termios> earlier_;
};

}  // namespace bramble
