#include "server/commands/chat/word_wrapper.h"

#include <utf8proc.h>

#include "engine/text/utf8.h"

namespace bramble {

std::string WordWrapper::push(std::string_view text) {
  if (columns_ == 0) return std::string(text);
  std::string out;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    const std::string_view bytes = text.substr(offset, character.size);
    offset += character.size;
    if (bytes == "\n") {
      out += finish() + "\n";
    } else if (bytes == " " || bytes == "\t") {
      place_word(out);
      gap_ += bytes;
    } else {
      const auto width = static_cast<size_t>(utf8proc_charwidth(static_cast<int32_t>(character.code)));
      word_ += bytes;
      word_columns_ += width;
      // Scripts of wide characters have no spaces, and may break anywhere.
      if (width > 1 || word_columns_ >= columns_) place_word(out);
    }
  }
  return out;
}

std::string WordWrapper::finish() {
  std::string out;
  place_word(out);
  if (is_in_code_) out += gap_;
  gap_.clear();
  column_ = 0;
  return out;
}

void WordWrapper::place_word(std::string& out) {
  constexpr size_t tab_columns = 8;
  if (word_.empty()) return;
  if (column_ == 0 && word_.starts_with("```")) is_in_code_ = !is_in_code_;
  size_t start = column_;
  for (const char space : gap_) start += space == '\t' ? tab_columns - start % tab_columns : 1;
  // Only at a gap, since a break adds a character to the text.
  const bool breaks = !is_in_code_ && column_ > 0 && !gap_.empty() && start + word_columns_ > columns_;
  out += (breaks ? "\n" : gap_) + word_;
  column_ = (breaks ? 0 : start) + word_columns_;
  if (column_ > columns_) column_ = (column_ - 1) % columns_ + 1;  // the terminal has wrapped it
  gap_.clear();
  word_.clear();
  word_columns_ = 0;
}

}  // namespace bramble
