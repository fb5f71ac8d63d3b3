#include "engine/formats/parsing.h"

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
  const auto found = [&](std::string_view what) { refuse("expected {}, found {}", expected, what); };
  if (head.empty()) found("an empty file; download or copy it again");
  if (head.starts_with("version https://git-lfs")) {
    found("a Git LFS pointer; run `git lfs pull` in its repository to fetch the file itself");
  }
  const std::string_view text = head.substr(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<HTML")) {
    found("an HTML page; download the file itself (on Hugging Face, /resolve/ in place of /blob/)");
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
