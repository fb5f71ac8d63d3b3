#include "engine/io/parsing.h"

#include <algorithm>

namespace bramble {

std::string quote(std::string_view text) {
  constexpr size_t most = 300;
  std::string shown = "'";
  for (const char letter : text.substr(0, most)) {
    const bool printable = letter >= ' ' && letter <= '~';
    shown += printable ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
  }
  return shown + (text.size() > most ? "...'" : "'");
}

void refuse_content(std::string_view expected, std::string_view head) {
  if (head.empty()) refuse("expected {}, found an empty file; download or copy it again", expected);
  refuse("expected {}, found a file that starts with {}", expected, quote(head.substr(0, 32)));
}

void require_bytes(uint64_t offset, uint64_t count, uint64_t file_size) {
  if (offset <= file_size && count <= file_size - offset) return;
  refuse("the file is cut short: expected at least {} bytes, found {}; download or copy it again",
         std::max({offset, count, offset + count}), file_size);
}

}  // namespace bramble
