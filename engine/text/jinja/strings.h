// Python's string operations, by character and keeping marks.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

constexpr size_t npos = std::string_view::npos;

bool is_space(char32_t code);
// In bytes.
size_t leading_space(std::string_view text);
size_t trailing_space(std::string_view text);

size_t count_characters(std::string_view text);
// Where the character with this index starts; the text's size if there are fewer.
size_t offset_of_character(std::string_view text, size_t index);
// In linear time, unlike std::string::find.
size_t search(std::string_view text, std::string_view needle, size_t from = 0);
size_t search_back(std::string_view text, std::string_view needle);

enum class Side { left, right, both };
// `characters` is a string, or none for whitespace.
Value strip(const MarkedText& text, const Value& characters, Side side);
// `separator` is a string, or none for runs of whitespace. A negative limit is no limit.
List split(const MarkedText& text, const Value& separator, int64_t limit, Side from);
List split_lines(const MarkedText& text, bool keep_ends);
Value replace(const MarkedText& text, std::string_view old_text, const MarkedText& new_text, int64_t limit);
// Fills the given side up to `width` characters.
Value pad(const MarkedText& text, int64_t width, const MarkedText& fill, Side side);
MarkedText repeat(const MarkedText& text, int64_t count);
Value escape_html(const Value& value);

// Python's title starts a word after anything but a letter; Jinja's, after a space, hyphen or bracket.
enum class Casing { lower, upper, capitalized, python_title, jinja_title };
Value change_case(const MarkedText& text, Casing casing);
// Whether the text has cased letters, all in this case.
bool has_case(std::string_view text, Casing casing);

}  // namespace bramble::jinja
