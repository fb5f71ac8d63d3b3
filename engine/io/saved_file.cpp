#include "engine/io/saved_file.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

namespace bramble {
namespace {

struct Leftover {
  std::string_view start;  // in lower case, without white space
  std::string_view description;
};

constexpr std::string_view web_page =
    "an HTML page; download the file itself (on Hugging Face, /resolve/ in place of /blob/)";
constexpr std::string_view error_message =
    "a server's error message; check the address and any access token, and download it again";

constexpr auto leftovers = std::to_array<Leftover>({
    {"versionhttps://git-lfs",
     "a Git LFS pointer; run `git lfs pull` in its repository to fetch the file itself"},
    {"<!doctypehtml", web_page},
    {"<html", web_page},
    // Of Hugging Face, of its storage, and of GitHub.
    {"{\"error\":", error_message},
    {"entrynotfound", error_message},
    {"repositorynotfound", error_message},
    {"invalidusernameorpassword", error_message},
    {"accesstomodel", error_message},
    {"<?xml", error_message},
    {"404:notfound", error_message},
});

std::string_view without_byte_order_mark(std::string_view bytes) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return bytes.substr(bytes.starts_with(mark) ? mark.size() : 0);
}

}  // namespace

std::string_view failed_download(std::string_view head) {
  std::string start;
  for (const unsigned char letter : without_byte_order_mark(head).substr(0, 256)) {
    if (std::isspace(letter) == 0) start += static_cast<char>(std::tolower(letter));
  }
  const auto found = std::ranges::find_if(
      leftovers, [&](const Leftover& leftover) { return start.starts_with(leftover.start); });
  return found == leftovers.end() ? "" : found->description;
}

std::string plain_text(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    throw std::invalid_argument("it is UTF-16; save it as UTF-8");
  }
  if (bytes.find('\0') != std::string_view::npos) throw std::invalid_argument("it is not a text file");
  std::string text;
  text.reserve(bytes.size());
  for (bytes = without_byte_order_mark(bytes); !bytes.empty(); bytes.remove_prefix(1)) {
    if (!bytes.starts_with("\r\n")) text += bytes.front();
  }
  return text;
}

}  // namespace bramble
