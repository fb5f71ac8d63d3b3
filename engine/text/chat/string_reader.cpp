#include "engine/text/chat/string_reader.h"

#include <cctype>
#include <utility>

#include "engine/text/utf8.h"

namespace bramble {

StringReader::Outcome StringReader::push(char byte, std::string& text) {
  if (quoting_->escapes == Quoting::Escapes::none) return push_unescaped(byte, text);
  const char quote = quoting_->close[0];
  if (std::exchange(is_after_quote_, false)) {
    if (quoting_->ends_before.find(byte) != std::string_view::npos) return Outcome::ended_before;
    text += quote;
  }
  if (!held_.empty() && push_to_escape(byte, text)) return Outcome::goes_on;
  if (byte == '\\') {
    held_ = byte;
    return Outcome::goes_on;
  }
  end_surrogates(text);
  if (byte != quote) {
    text += byte;
    return Outcome::goes_on;
  }
  is_after_quote_ = !quoting_->ends_before.empty();
  return is_after_quote_ ? Outcome::goes_on : Outcome::ended;
}

StringReader::Outcome StringReader::push_unescaped(char byte, std::string& text) {
  held_ += byte;
  for (; !held_.empty(); held_.erase(0, 1)) {
    const std::string_view rest =
        std::string_view(held_).substr(drops_line_break_ && held_[0] == '\n' ? 1 : 0);
    if (rest == quoting_->close) return Outcome::ended;
    if (quoting_->close.starts_with(rest)) break;
    text += held_[0];
  }
  return Outcome::goes_on;
}

// Returns whether the byte is a part of the escape. As in Python, an unknown escape stands for itself.
bool StringReader::push_to_escape(char byte, std::string& text) {
  constexpr std::string_view letters = "abfnrtv\\'\"";
  constexpr std::string_view numbered = "xuU";  // with 2, 4 and 8 digits
  const bool is_first = held_.size() == 1;
  if (is_first && letters.find(byte) != std::string_view::npos) {
    put_code(U"\a\b\f\n\r\t\v\\'\""[letters.find(byte)], text);
    return true;
  }
  if (is_first ? numbered.find(byte) == std::string_view::npos
               : std::isxdigit(static_cast<uint8_t>(byte)) == 0) {
    end_surrogates(text);
    text += std::exchange(held_, "");
    return false;
  }
  held_ += byte;
  if (held_.size() == 2 + (size_t{2} << numbered.find(held_[1]))) {
    put_code(static_cast<char32_t>(std::stoul(held_.substr(2), nullptr, 16)), text);
  }
  return true;
}

void StringReader::put_code(char32_t code, std::string& text) {
  held_.clear();
  if (high_surrogate_ != 0 && code >= 0xDC00 && code <= 0xDFFF) {
    code = 0x10000 + ((std::exchange(high_surrogate_, 0) - 0xD800) << 10) + (code - 0xDC00);
  }
  end_surrogates(text);
  if (code >= 0xD800 && code < 0xDC00) {
    high_surrogate_ = code;
  } else {
    append_utf8(text, SymbolSet::characters().contains(code) ? code : replacement_character);
  }
}

// Half a pair is no character.
void StringReader::end_surrogates(std::string& text) {
  if (std::exchange(high_surrogate_, 0) != 0) append_utf8(text, replacement_character);
}

}  // namespace bramble
