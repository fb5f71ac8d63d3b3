#include "engine/formats/byte_spelling.h"

#include <utf8proc.h>

#include <array>

namespace bramble {
namespace {

// Printable Latin-1 bytes spell themselves; the other 68 take the codes from 256 up, in order.
constexpr auto code_of_byte = [] {
  std::array<int, 256> codes{};
  int next = 256;
  for (int byte = 0; byte < 256; ++byte) {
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

std::string spell_bytes(std::string_view bytes) {
  std::string spelled;
  for (const unsigned char byte : bytes) {
    std::array<utf8proc_uint8_t, 4> letter{};
    const size_t size = utf8proc_encode_char(code_of_byte[byte], letter.data());
    spelled.append(reinterpret_cast<const char*>(letter.data()), size);
  }
  return spelled;
}

void append_unspelled(std::string& bytes, std::string_view spelling) {
  while (!spelling.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(spelling.data()),
                                       std::ssize(spelling), &code);
    const bool is_letter = size > 0 && code < std::ssize(byte_of_code) && byte_of_code[code] >= 0;
    bytes += is_letter ? static_cast<char>(byte_of_code[code]) : spelling.front();
    spelling.remove_prefix(is_letter ? size : 1);
  }
}

}  // namespace bramble
