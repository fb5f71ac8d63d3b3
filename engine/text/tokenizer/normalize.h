#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Unicode's Normalization Form C of valid UTF-8, in time about linear in its length.
std::string to_nfc(std::string_view text);

}  // namespace bramble
