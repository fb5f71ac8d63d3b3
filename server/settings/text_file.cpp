#include "server/settings/text_file.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

namespace bramble {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};

[[noreturn]] void refuse(const std::filesystem::path& path, std::string_view kind, std::string_view cause) {
  const std::string name = path == "-" ? "on stdin" : fmt::format("'{}'", path.string());
  throw std::runtime_error(fmt::format("cannot read {} {}: {}", kind, name, cause));
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, std::string_view kind) {
  const std::unique_ptr<std::FILE, CloseFile> file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  if (!file) refuse(path, kind, std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 1U << 16U> buffer{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) refuse(path, kind, std::generic_category().message(errno));
    if (bytes.size() + count > max_text_bytes) {
      refuse(path, kind, fmt::format("it is larger than {} MiB", max_text_bytes >> 20U));
    }
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path, std::string_view kind) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string bytes = read_bytes(path, kind);
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    refuse(path, kind, "it is UTF-16; save it as UTF-8");
  }
  if (bytes.find('\0') != std::string::npos) refuse(path, kind, "it is not a text file");
  std::string text;
  text.reserve(bytes.size());
  for (size_t i = bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') text += bytes[i];
  }
  return text;
}

}  // namespace bramble
