#include "server/settings/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "engine/io/saved_file.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};

}  // namespace

UnreadableFile::UnreadableFile(const std::filesystem::path& path, std::string_view kind,
                               std::string_view cause)
    : runtime_error(fmt::format("cannot read {} {}: {}", kind,
                                path == "-" ? "on stdin" : "'" + path.string() + "'", cause)),
      cause_(cause) {}

std::string read_bytes(const std::filesystem::path& path, std::string_view kind) {
  const std::unique_ptr<std::FILE, CloseFile> file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  if (!file) throw UnreadableFile(path, kind, std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 1U << 16U> buffer{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) {
      throw UnreadableFile(path, kind, std::generic_category().message(errno));
    }
    if (bytes.size() + count > max_text_bytes) {
      throw UnreadableFile(path, kind, fmt::format("it is larger than {} MiB", max_text_bytes >> 20U));
    }
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path, std::string_view kind) try {
  std::string text = plain_text(read_bytes(path, kind));
  const std::string_view valid(text.data(), valid_utf8_prefix(text));
  if (valid.size() == text.size()) return text;
  if (path == "-") return repair_utf8(text);
  throw UnreadableFile(path, kind,
                       fmt::format("line {} is cut short or in another encoding; save it as UTF-8",
                                   1 + std::ranges::count(valid, '\n')));
} catch (const std::invalid_argument& error) {
  throw UnreadableFile(path, kind, error.what());
}

}  // namespace bramble
