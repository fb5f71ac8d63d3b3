#include "engine/io/saved_file.h"

#include "engine/io/parsing.h"

namespace bramble {

std::string plain_text(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) refuse("it contains a NUL byte; save it as UTF-8 text");
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (bytes.starts_with(byte_order_mark)) bytes.remove_prefix(byte_order_mark.size());
  std::string text;
  text.reserve(bytes.size());
  for (; !bytes.empty(); bytes.remove_prefix(1)) {
    if (!bytes.starts_with("\r\n")) text += bytes.front();
  }
  return text;
}

bool has_jinja_tags(std::string_view text) {
  return text.find("{{") != std::string_view::npos || text.find("{%") != std::string_view::npos;
}

void require_jinja_tags(std::string_view text) {
  if (!has_jinja_tags(text)) refuse_content("a chat template with Jinja tags", text);
}

}  // namespace bramble
