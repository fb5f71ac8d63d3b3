#include "engine/text/tokenizer/character_map.h"

#include <utf8proc.h>

#include <cstring>

#include "engine/io/model_error.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

// Bounds how much a text can grow. The longest in NFKC has 33.
constexpr size_t max_replacement_bytes = 64;

[[noreturn]] void refuse_character_map(const std::string& cause) {
  throw ModelError("the tokenizer's character map (precompiled_charsmap) is damaged: " + cause);
}

// A unit of the trie has its byte in bits 0 to 7, whether a key ends there in bit 8, and from bit 10 what
// leads to its children, to be shifted by 8 if bit 9 is set. With bit 31, it is a key's value instead.
constexpr uint32_t value_flag = 1U << 31;
constexpr uint32_t key_end_flag = 1U << 8;

uint32_t children_offset(uint32_t unit) {
  return (unit >> 10) << ((unit & (1U << 9)) != 0 ? 8 : 0);
}

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes) {
  if (bytes.empty()) return;
  uint32_t size = 0;
  if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
  if (size == 0 || size % sizeof size != 0 || size > bytes.size() - sizeof size) {
    refuse_character_map("its trie does not fit it");
  }
  units_.resize(size / sizeof size);
  std::memcpy(units_.data(), bytes.data() + sizeof size, size);
  replacements_ = bytes.substr(sizeof size + size);
  if (!is_valid_utf8(replacements_)) refuse_character_map("a replacement is not UTF-8");
  size_t run = 0;
  for (const char byte : replacements_) {
    run = byte == '\0' ? 0 : run + 1;
    if (run > max_replacement_bytes) refuse_character_map("a replacement is too long");
  }
}

// That of the shortest key with which `text` starts.
std::optional<std::string_view> CharacterMap::replacement_of_start(std::string_view text) const {
  size_t node = children_offset(units_[0]);
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    node ^= byte;
    if (byte == 0 || node >= units_.size() || (units_[node] & (value_flag | 0xFF)) != byte) break;
    const uint32_t unit = units_[node];
    node ^= children_offset(unit);
    if ((unit & key_end_flag) == 0) continue;
    const size_t start = node < units_.size() ? units_[node] & ~value_flag : SIZE_MAX;
    if (start >= replacements_.size() || !starts_character(replacements_[start])) break;
    return replacements_.c_str() + start;
  }
  return std::nullopt;
}

// SentencePiece takes the longest key at each point. Hugging Face's rule differs for some runs of accents,
// and is the one that these models were tuned with: a short grapheme is replaced whole, else each character.
void CharacterMap::append_grapheme(std::string_view grapheme, std::string& out) const {
  constexpr size_t most_bytes_whole = 5;
  const auto whole = grapheme.size() <= most_bytes_whole ? replacement_of_start(grapheme) : std::nullopt;
  if (whole) {
    out += *whole;
    return;
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, read_utf8(grapheme, 0).size);
    out += replacement_of_start(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

std::string CharacterMap::apply(std::string_view text) const {
  if (units_.empty()) return std::string(text);
  std::string out;
  utf8proc_int32_t previous = 0;
  utf8proc_int32_t state = 0;
  size_t start = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    const auto code = static_cast<utf8proc_int32_t>(character.code);
    if (offset > 0 && utf8proc_grapheme_break_stateful(previous, code, &state)) {
      append_grapheme(text.substr(start, offset - start), out);
      start = offset;
    }
    previous = code;
    offset += character.size;
  }
  append_grapheme(text.substr(start), out);
  return out;
}

}  // namespace bramble
