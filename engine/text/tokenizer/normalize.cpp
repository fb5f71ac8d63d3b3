#include "engine/text/tokenizer/normalize.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "engine/text/utf8.h"

namespace bramble {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int combining_class(utf8proc_int32_t code) {
  return utf8proc_get_property(code)->combining_class;
}

Codes decompose(std::string_view text) {
  Codes codes;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    std::array<utf8proc_int32_t, 8> parts{};  // no canonical decomposition has more than four
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character.code), parts.data(),
                                               parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    offset += character.size;
  }
  return codes;
}

// utf8proc's own ordering takes quadratic time on a long run of accents.
void order_accents(Codes& codes) {
  for (auto begin = codes.begin(); begin != codes.end();) {
    const auto end = std::find_if(begin, codes.end(), [](auto code) { return combining_class(code) == 0; });
    if (end - begin > 1) {
      std::map<int, Codes> by_class;
      std::for_each(begin, end, [&](auto code) { by_class[combining_class(code)].push_back(code); });
      for (const auto& entry : by_class) begin = std::ranges::copy(entry.second, begin).out;
    }
    begin = end == codes.end() ? end : end + 1;
  }
}

}  // namespace

std::string to_nfc(std::string_view text) {
  // Nothing below U+0300, whose first byte is 0xCC, ever changes.
  if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0xCC; })) {
    return std::string(text);
  }
  Codes codes = decompose(text);
  order_accents(codes);

  std::string composed;
  for (auto begin = codes.begin(); begin != codes.end();) {
    // U+11A7 joins nothing, yet utf8proc 2.8 drops it after a Hangul syllable, so start afresh there.
    const auto end = std::find(begin + 1, codes.end(), 0x11A7);
    const auto count = utf8proc_normalize_utf32(&*begin, end - begin, options);
    std::for_each(begin, begin + count,
                  [&](auto code) { append_utf8(composed, static_cast<char32_t>(code)); });
    begin = end;
  }
  return composed;
}

std::string_view trim_start(std::string_view text) {
  while (!text.empty()) {
    const Utf8Character first = read_utf8(text, 0);
    if (!is_white_space(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view trim_end(std::string_view text) {
  while (!text.empty()) {
    const size_t start = previous_character(text, text.size());
    const Utf8Character last = read_utf8(text, start);
    if (!is_white_space(last.code) || start + last.size < text.size()) break;
    text.remove_suffix(last.size);
  }
  return text;
}

void append_lower_case(std::string& text, char32_t code) {
  if (code == 0x130) {
    text += "i\u0307";  // the only one that becomes two
  } else {
    append_utf8(text, static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code))));
  }
}

}  // namespace bramble
