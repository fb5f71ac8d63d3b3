#include "engine/formats/byte_spelling.h"

#include <array>

namespace bramble {
namespace {

// Printable Latin-1 bytes spell themselves; the other 68 take the codes from 256 up, in order.
constexpr auto byte_of_code = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  size_t next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
    bytes[printable ? static_cast<size_t>(byte) : next++] = byte;
  }
  return bytes;
}();

}  // namespace

// The alphabet's ASCII spells itself, and all the rest of it takes two bytes of UTF-8.
void append_unspelled(std::string& bytes, std::string_view spelling) {
  for (size_t at = 0; at < spelling.size(); ++at) {
    const auto lead = static_cast<unsigned char>(spelling[at]);
    const auto next = static_cast<unsigned char>(at + 1 < spelling.size() ? spelling[at + 1] : '\0');
    const bool two_bytes = lead >= 0xC2 && lead <= 0xDF && (next & 0xC0) == 0x80;
    const size_t code = ((lead & 0x1FU) << 6) | (next & 0x3FU);
    if (two_bytes && code < byte_of_code.size() && byte_of_code[code] >= 0) {
      bytes += static_cast<char>(byte_of_code[code]);
      ++at;
    } else {
      bytes += spelling[at];
    }
  }
}

}  // namespace bramble
