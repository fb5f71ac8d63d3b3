#include "engine/text/utf8.h"

#include <algorithm>

namespace bramble {

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

Utf8Character read_utf8(std::string_view text, size_t offset) {
  using State = Utf8Character::State;
  const auto lead = static_cast<unsigned char>(text[offset]);
  if (lead < 0x80) return {lead, 1, State::valid};
  if (lead < 0xC2 || lead > 0xF4) return {};

  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (offset + i == text.size()) return {replacement_character, i, State::incomplete};
    const auto byte = static_cast<unsigned char>(text[offset + i]);
    if (byte < lowest || byte > highest) return {replacement_character, i, State::invalid};
    code = code << 6 | (byte & 0x3FU);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {code, size, State::valid};
}

void append_utf8(std::string& text, char32_t code) {
  if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) code = replacement_character;
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80U >> trailing | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size()) {
    const Utf8Character character = read_utf8(text, offset);
    if (character.state != Utf8Character::State::valid) break;
    offset += character.size;
  }
  return offset;
}

bool is_valid_utf8(std::string_view text) {
  return valid_utf8_prefix(text) == text.size();
}

std::string repair_utf8(std::string_view text) {
  Utf8Decoder decoder;
  std::string repaired = decoder.push(text);
  repaired += decoder.finish();
  return repaired;
}

std::string Utf8Decoder::push(std::string_view bytes) {
  pending_ += bytes;
  std::string text;
  size_t offset = 0;
  while (offset < pending_.size()) {
    const Utf8Character character = read_utf8(pending_, offset);
    if (character.state == Utf8Character::State::incomplete) break;
    append_utf8(text, character.code);
    offset += character.size;
  }
  pending_.erase(0, offset);
  return text;
}

std::string Utf8Decoder::finish() {
  std::string text;
  if (has_pending()) append_utf8(text, replacement_character);
  pending_.clear();
  return text;
}

}  // namespace bramble
