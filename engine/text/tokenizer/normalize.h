#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Unicode's Normalization Form C of valid UTF-8, in time about linear in its length.
std::string to_nfc(std::string_view text);

// Unicode's White_Space.
constexpr bool is_white_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == ' ' || code == 0x85 || code == 0xA0 || code == 0x1680 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x2028 || code == 0x2029 || code == 0x202F ||
         code == 0x205F || code == 0x3000;
}

// These drop such white space, and stop at bytes that are not UTF-8.
std::string_view trim_start(std::string_view text);
std::string_view trim_end(std::string_view text);

// Appends the character in lower case, with no regard to its neighbours, as Hugging Face's tokenizers do.
void append_lower_case(std::string& text, char32_t code);

}  // namespace bramble
