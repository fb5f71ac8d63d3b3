// How byte-level vocabularies write bytes as printable characters.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Appends the bytes that GPT-2's printable alphabet spells. Other characters stand for themselves.
void append_unspelled(std::string& bytes, std::string_view spelling);

}  // namespace bramble
