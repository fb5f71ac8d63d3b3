#include "engine/io/parsing.h"

#include <algorithm>

#include "engine/io/saved_file.h"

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
  const auto found = [&](std::string_view what) { refuse("expected {}, found {}", expected, what); };
  if (head.empty()) found("an empty file; download or copy it again");
  if (const std::string_view leftover = failed_download(head); !leftover.empty()) found(leftover);
  if (head.substr(0, 64).find_first_not_of('\0') == std::string_view::npos) {
    found("zeros, as in a download that has not finished");
  }
  if (head.starts_with("\x1F\x8B") || head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\3757zXZ")) {
    found("a compressed file; unpack it first");
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    found("text in UTF-16, where only UTF-8 is read");
  }
  if (head.starts_with("lmgg") || head.starts_with("fmgg") || head.starts_with("tjgg")) {
    found("a GGML file, the format before GGUF; download the model as GGUF");
  }
  refuse("expected {}, found a file that starts with {}", expected, quote(head.substr(0, 16)));
}

void require_bytes(uint64_t offset, uint64_t count, uint64_t file_size) {
  if (offset <= file_size && count <= file_size - offset) return;
  refuse("the file is cut short: expected at least {} bytes, found {}; download or copy it again",
         std::max({offset, count, offset + count}), file_size);
}

}  // namespace bramble
