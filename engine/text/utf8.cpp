#include "engine/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace bramble {
namespace {

// The size of the first character, or 0 if it is not valid.
size_t decode_first(std::string_view text, utf8proc_int32_t& code) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return std::max<utf8proc_ssize_t>(0, utf8proc_iterate(bytes, std::ssize(text), &code));
}

// Whether more bytes could make a character of these. utf8proc does not say how long a fault is, so it is
// shown the lowest and the highest bytes that could follow.
bool can_be_completed(std::string_view start) {
  return std::ranges::any_of(std::array{'\x80', '\xBF'}, [&](char filler) {
    utf8proc_int32_t code = 0;
    return decode_first(std::string(start).append(3, filler), code) > start.size();
  });
}

}  // namespace

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

Utf8Character read_utf8(std::string_view text, size_t offset) {
  using State = Utf8Character::State;
  const auto lead = static_cast<unsigned char>(text[offset]);
  if (lead < 0x80) return {lead, 1, State::valid};
  text.remove_prefix(offset);
  utf8proc_int32_t code = 0;
  if (const size_t size = decode_first(text, code)) return {static_cast<char32_t>(code), size, State::valid};

  size_t fault = 0;
  while (fault < text.size() && can_be_completed(text.substr(0, fault + 1))) ++fault;
  return {.size = std::max<size_t>(fault, 1),
          .state = fault == text.size() ? State::incomplete : State::invalid};
}

void append_utf8(std::string& text, char32_t code) {
  if (!utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code))) code = replacement_character;
  std::array<utf8proc_uint8_t, 4> bytes{};
  const size_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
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
  if (!pending_.empty()) append_utf8(text, replacement_character);
  pending_.clear();
  return text;
}

}  // namespace bramble
