#include "engine/text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "engine/text/jinja/printing.h"
#include "engine/text/utf8.h"

namespace bramble::jinja {
namespace {

// The bytes that the characters at one end take, for as long as `matches` holds.
template <class Predicate>
size_t run_length(std::string_view text, Side side, Predicate matches) {
  size_t length = 0;
  while (length < text.size()) {
    size_t begin = side == Side::left ? length : text.size() - length - 1;
    while (side == Side::right && begin > 0 && !starts_character(text[begin])) --begin;
    const Utf8Character character = read_utf8(text, begin);
    if (!matches(character.code)) break;
    length = side == Side::left ? length + character.size : text.size() - begin;
  }
  spend(length / 8);
  return length;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

char32_t to_lower(char32_t code) {
  return static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

char32_t to_upper(char32_t code) {
  return static_cast<char32_t>(utf8proc_toupper(static_cast<utf8proc_int32_t>(code)));
}

bool wants_upper(Casing casing, bool first, char32_t previous) {
  if (casing == Casing::lower || casing == Casing::upper) return casing == Casing::upper;
  if (first || casing == Casing::capitalized) return first;
  if (casing == Casing::python_title) return to_lower(previous) == to_upper(previous);
  return is_space(previous) || std::u32string_view(U"-({[<").find(previous) != npos;
}

List split_at_spaces(const MarkedText& text, int64_t limit, Side from) {
  List parts;
  std::string_view rest = text.text();
  const auto take = [&](size_t size) {
    const std::string_view part = from == Side::left ? rest.substr(0, size) : rest.substr(rest.size() - size);
    rest = from == Side::left ? rest.substr(size) : rest.substr(0, rest.size() - size);
    return static_cast<size_t>(part.data() - text.text().data());
  };
  for (take(run_length(rest, from, is_space)); !rest.empty(); take(run_length(rest, from, is_space))) {
    const bool last = static_cast<int64_t>(parts.size()) == limit;
    const size_t size = last ? rest.size() : run_length(rest, from, [](char32_t c) { return !is_space(c); });
    const size_t begin = take(size);
    parts.push_back(Value::string(text.slice(begin, begin + size)));
  }
  return parts;
}

List split_at(const MarkedText& text, std::string_view separator, int64_t limit, Side from) {
  if (separator.empty()) throw Fault("the separator is empty");
  List parts;
  size_t begin = 0;
  size_t end = text.size();
  while (static_cast<int64_t>(parts.size()) != limit) {
    const std::string_view rest = std::string_view(text.text()).substr(0, end);
    const size_t found = from == Side::left ? search(rest, separator, begin) : search_back(rest, separator);
    if (found == npos) break;
    if (from == Side::left) {
      parts.push_back(Value::string(text.slice(begin, found)));
      begin = found + separator.size();
    } else {
      parts.push_back(Value::string(text.slice(found + separator.size(), end)));
      end = found;
    }
  }
  parts.push_back(Value::string(text.slice(begin, end)));
  return parts;
}

}  // namespace

bool is_space(char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return is_line_break(code) ||
         utf8proc_category(static_cast<utf8proc_int32_t>(code)) == UTF8PROC_CATEGORY_ZS;
}

size_t leading_space(std::string_view text) {
  return run_length(text, Side::left, is_space);
}

size_t trailing_space(std::string_view text) {
  return run_length(text, Side::right, is_space);
}

size_t count_characters(std::string_view text) {
  spend_on_bytes(text.size());
  return bramble::count_characters(text);
}

size_t offset_of_character(std::string_view text, size_t index) {
  size_t offset = 0;
  for (; offset < text.size(); ++offset) {
    if (starts_character(text[offset]) && index-- == 0) break;
  }
  spend_on_bytes(offset);
  return offset;
}

size_t search(std::string_view text, std::string_view needle, size_t from) {
  if (from > text.size()) return npos;
  const void* found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  const size_t offset = found != nullptr ? static_cast<const char*>(found) - text.data() : npos;
  spend_on_bytes(std::min(offset, text.size()) - from + needle.size());
  return offset;
}

size_t search_back(std::string_view text, std::string_view needle) {
  for (size_t end = text.size(); end + 1 > needle.size(); --end) {
    if (!needle.empty() && text[end - 1] != needle.back()) continue;
    spend(1 + needle.size() / 64);
    if (text.substr(0, end).ends_with(needle)) {
      spend_on_bytes(text.size() - end);
      return end - needle.size();
    }
  }
  spend_on_bytes(text.size());
  return npos;
}

Value strip(const MarkedText& text, const Value& characters, Side side) {
  const auto strips = [&](char32_t code) {
    if (characters.is_none()) return is_space(code);
    std::string character;
    append_utf8(character, code);
    return search(characters.as_string(), character) != npos;
  };
  const std::string_view all = text.text();
  const size_t begin = side == Side::right ? 0 : run_length(all, Side::left, strips);
  const size_t cut = side == Side::left ? 0 : run_length(all.substr(begin), Side::right, strips);
  return Value::string(text.slice(begin, all.size() - cut));
}

List split(const MarkedText& text, const Value& separator, int64_t limit, Side from) {
  List parts = separator.is_none() ? split_at_spaces(text, limit, from)
                                   : split_at(text, separator.as_string(), limit, from);
  if (from == Side::right) std::reverse(parts.begin(), parts.end());
  return parts;
}

List split_lines(const MarkedText& text, bool keep_ends) {
  const std::string_view all = text.text();
  List lines;
  for (size_t begin = 0, next = 0; begin < all.size(); begin = next) {
    const size_t end =
        begin + run_length(all.substr(begin), Side::left, [](char32_t code) { return !is_line_break(code); });
    next = end == all.size() ? end : end + (all.substr(end, 2) == "\r\n" ? 2 : read_utf8(all, end).size);
    lines.push_back(Value::string(text.slice(begin, keep_ends ? next : end)));
  }
  return lines;
}

Value replace(const MarkedText& text, std::string_view old_text, const MarkedText& new_text, int64_t limit) {
  TextBuilder result;
  size_t copied = 0;
  size_t from = 0;
  for (int64_t count = 0; count != limit; ++count) {
    const size_t found = search(text.text(), old_text, from);
    if (found == npos) break;
    result.append(text, copied, found);
    result.append(new_text);
    from = copied = found + old_text.size();
    if (old_text.empty()) from += found < text.size() ? read_utf8(text.text(), found).size : 1;
  }
  result.append(text, copied, text.size());
  return result.finish();
}

MarkedText repeat(const MarkedText& text, int64_t count) {
  TextBuilder result;
  for (int64_t i = 0; i < count && !text.empty(); ++i) result.append(text);
  return result.take();
}

Value pad(const MarkedText& text, int64_t width, const MarkedText& fill, Side side) {
  const auto length = static_cast<int64_t>(count_characters(text.text()));
  const int64_t missing = std::max(width, length) - length;
  const int64_t left = side == Side::both   ? missing / 2 + (missing & width & 1)
                       : side == Side::left ? missing
                                            : 0;
  MarkedText result = repeat(fill, left);
  result.append(text);
  result.append(repeat(fill, missing - left));
  return Value::string(std::move(result));
}

Value escape_html(const Value& value) {
  if (value.is_markup()) return value;
  constexpr std::string_view special = "&<>'\"";
  constexpr std::string_view entities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const Value source = to_string(value);
  const MarkedText& text = source.as_text();
  TextBuilder result;
  size_t copied = 0;
  for (size_t at = 0; (at = text.text().find_first_of(special, at)) != npos; copied = ++at) {
    result.append(text, copied, at);
    result.append(entities[special.find(text.text()[at])], text.touches_mark(at, at + 1));
  }
  result.append(text, copied, text.size());
  return Value::string(result.take(), true);
}

Value change_case(const MarkedText& text, Casing casing) {
  spend(text.size() / 4);
  MarkedText result;
  char32_t previous = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text.text(), offset);
    const bool upper = wants_upper(casing, offset == 0, previous);
    std::string changed;
    if (upper && character.code == U'\u00DF') {
      changed = {'S', casing == Casing::upper || casing == Casing::jinja_title ? 'S' : 's'};
    } else {
      append_utf8(changed, upper ? to_upper(character.code) : to_lower(character.code));
    }
    result.append(changed, text.touches_mark(offset, offset + character.size));
    previous = character.code;
    offset += character.size;
  }
  return Value::string(std::move(result));
}

bool has_case(std::string_view text, Casing casing) {
  bool cased = false;
  const size_t length = run_length(text, Side::left, [&](char32_t code) {
    cased = cased || to_lower(code) != to_upper(code);
    return code == (casing == Casing::upper ? to_upper(code) : to_lower(code));
  });
  return cased && length == text.size();
}

}  // namespace bramble::jinja
