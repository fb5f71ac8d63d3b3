// The text files that settings name. The path "-" is stdin, and `kind` is such as "the config file".
#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bramble {

constexpr size_t max_text_bytes = size_t{64} << 20U;

// What all of these throw.
class UnreadableFile : public std::runtime_error {
 public:
  UnreadableFile(const std::filesystem::path& path, std::string_view kind, std::string_view cause);

  // Without the path.
  const std::string& cause() const { return cause_; }

 private:
  std::string cause_;
};

std::string read_bytes(const std::filesystem::path& path, std::string_view kind);

// Valid UTF-8, with no byte-order mark and LF for CRLF. A pipe often cuts a character or mixes encodings, so
// on stdin such faults become U+FFFD.
std::string read_text_file(const std::filesystem::path& path, std::string_view kind);

}  // namespace bramble
