// How byte-level vocabularies write bytes as printable characters.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// In GPT-2's printable alphabet, as UTF-8.
std::string spell_bytes(std::string_view bytes);

// Appends the bytes that this alphabet spells. Other characters stand for themselves.
void append_unspelled(std::string& bytes, std::string_view spelling);

}  // namespace bramble
