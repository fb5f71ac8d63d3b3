#include "engine/formats/byte_spelling.h"

#include <array>

namespace bramble {
namespace {

// Printable Latin-1 bytes spell themselves; the other 68 take the codes from 256 up, in order.
constexpr auto code_of_byte = [] {
  std::array<unsigned, 256> codes{};
  unsigned next = 256;
  for (unsigned byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
    codes[byte] = printable ? byte : next++;
  }
  return codes;
}();

// -1 for a code outside the alphabet.
constexpr auto byte_of_code = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[code_of_byte[byte]] = byte;
  return bytes;
}();

}  // namespace

// The alphabet's ASCII spells itself, and all the rest of it takes two bytes of UTF-8.
std::string spell_bytes(std::string_view bytes) {
  std::string spelled;
  for (const unsigned char byte : bytes) {
    const unsigned code = code_of_byte[byte];
    if (code >= 0x80) spelled += static_cast<char>(0xC0 | code >> 6);
    spelled += static_cast<char>(code < 0x80 ? code : 0x80 | (code & 0x3F));
  }
  return spelled;
}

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
