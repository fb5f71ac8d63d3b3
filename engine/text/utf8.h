// UTF-8 as it really arrives: cut between tokens, or plain wrong. utf8proc decodes and encodes it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace bramble {

constexpr char32_t replacement_character = 0xFFFD;

struct Utf8Character {
  enum class State { valid, invalid, incomplete };  // incomplete: the text ends where more could follow

  char32_t code = replacement_character;  // U+FFFD unless valid
  size_t size = 1;                        // bytes; of a fault, the longest prefix of a valid character, or 1
  State state = State::invalid;
};

constexpr bool starts_character(char byte) {
  return (byte & 0xC0) != 0x80;
}

// Where the character before `end` starts. `end` is above 0.
constexpr size_t previous_character(std::string_view text, size_t end) {
  size_t start = end - 1;
  while (start > 0 && !starts_character(text[start])) --start;
  return start;
}

// Of valid text.
size_t count_characters(std::string_view text);

// The character that starts at `offset`, which is less than text.size().
Utf8Character read_utf8(std::string_view text, size_t offset);
void append_utf8(std::string& text, char32_t code);

// The length of the longest valid prefix.
size_t valid_utf8_prefix(std::string_view text);
bool is_valid_utf8(std::string_view text);
// Replaces each fault with U+FFFD, as browsers and Python do.
std::string repair_utf8(std::string_view text);

// However the bytes are cut, the outputs add up to repair_utf8 of the whole.
class Utf8Decoder {
 public:
  // Returns valid text, and holds back a character that is not yet complete.
  std::string push(std::string_view bytes);
  // Returns U+FFFD if bytes are held back, and starts afresh.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace bramble
