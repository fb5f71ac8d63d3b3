#include "engine/text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "engine/text/jinja/strings.h"
#include "engine/text/utf8.h"

namespace bramble::jinja {
namespace {

constexpr size_t max_name_bytes = 256;  // so that looking a name up costs about one step

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_name_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

// Like Jinja2, reads any line ending as "\n" and drops the last one.
std::string normalized(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Lexeme> run() {
    while (at_ < source_.size()) {
      const size_t opening = find_opening();
      read_text(opening);
      if (opening == source_.size()) break;
      if (peek(1) == '#') {
        skip_comment();
      } else if (const size_t end = match_tag(at_, "raw"); end != npos) {
        read_raw(end);
      } else {
        read_tag();
      }
    }
    emit(Lexeme::Kind::end, "", source_.size());
    return std::move(lexemes_);
  }

 private:
  char at(size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  char peek(size_t ahead = 0) const { return at(at_ + ahead); }
  bool has(size_t offset, std::string_view text) const { return source_.substr(offset, text.size()) == text; }
  size_t past_spaces(size_t offset) const { return offset + leading_space(source_.substr(offset)); }
  size_t past_opening(size_t offset) const {
    return offset + (at(offset + 2) == '-' || at(offset + 2) == '+' ? 3 : 2);
  }

  // Offsets are asked for in rising order.
  Place place_of(size_t offset) {
    for (; counted_ < offset; ++counted_) {
      if (source_[counted_] == '\n') {
        place_ = {place_.line + 1, 1};
      } else if (starts_character(source_[counted_])) {
        ++place_.column;
      }
    }
    return place_;
  }

  [[noreturn]] void fail(const std::string& message, size_t offset) {
    const Place place = place_of(offset);
    throw TemplateError(TemplateError::Kind::syntax, message, place.line, place.column);
  }

  void emit(Lexeme::Kind kind, std::string_view text, size_t offset) {
    lexemes_.push_back({kind, std::string(text), place_of(offset)});
  }

  size_t find_opening() const {
    for (size_t brace = at_; (brace = source_.find('{', brace)) != npos; ++brace) {
      if (at(brace + 1) == '{' || at(brace + 1) == '%' || at(brace + 1) == '#') return brace;
    }
    return source_.size();
  }

  // Reads up to the tag at `opening`, less the whitespace that the tag strips.
  void read_text(size_t opening) {
    std::string_view text = source_.substr(at_, opening - at_);
    if (at(opening + 2) == '-') {
      text.remove_suffix(trailing_space(text));
    } else if (opening < source_.size() && at(opening + 1) != '{' && at(opening + 2) != '+') {
      const size_t line = text.rfind('\n') + 1;
      const bool starts_line = line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && line + leading_space(text.substr(line)) == text.size()) text = text.substr(0, line);
    }
    if (!text.empty()) emit(Lexeme::Kind::text, text, at_);
    at_ = opening;
  }

  // Moves past a closing delimiter that ends at `end`, and past the whitespace that it strips.
  void close(size_t end, char sign, bool trims_newline) {
    at_ = sign == '-' ? past_spaces(end) : end;
    if (sign != '-' && sign != '+' && trims_newline && peek() == '\n') ++at_;
  }

  void skip_comment() {
    const size_t body = past_opening(at_);
    const size_t closing = source_.find("#}", body);
    if (closing == npos) fail("the comment is not closed", at_);
    close(closing + 2, closing > body ? at(closing - 1) : ' ', true);
  }

  // The end of a tag that holds only `name`, if one starts at `offset`.
  size_t match_tag(size_t offset, std::string_view name) const {
    if (!has(offset, "{%")) return npos;
    offset = past_spaces(past_opening(offset));
    if (!has(offset, name)) return npos;
    offset = past_spaces(offset + name.size());
    if (at(offset) == '-' || at(offset) == '+') ++offset;
    return has(offset, "%}") ? offset + 2 : npos;
  }

  void read_raw(size_t body) {
    const size_t opening = at_;
    close(body, at(body - 3), false);
    for (size_t tag = at_; (tag = source_.find("{%", tag)) != npos; ++tag) {
      if (const size_t end = match_tag(tag, "endraw"); end != npos) {
        read_text(tag);
        close(end, at(end - 3), true);
        return;
      }
    }
    fail("'raw' has no 'endraw'", opening);
  }

  void read_tag() {
    const bool output = peek(1) == '{';
    const std::string_view closing = output ? "}}" : "%}";
    emit(output ? Lexeme::Kind::output_begin : Lexeme::Kind::tag_begin, source_.substr(at_, 2), at_);
    at_ = past_opening(at_);
    for (int braces = 0;;) {
      at_ = past_spaces(at_);
      if (at_ == source_.size()) fail("expected '" + std::string(closing) + "' before the end", at_);
      const size_t sign_size = peek() == '-' || (peek() == '+' && !output) ? 1 : 0;
      if (braces <= 0 && has(at_ + sign_size, closing)) {
        emit(output ? Lexeme::Kind::output_end : Lexeme::Kind::tag_end, closing, at_);
        close(at_ + sign_size + 2, peek(), !output);
        return;
      }
      if (peek() == '{') ++braces;
      if (peek() == '}') --braces;
      read_lexeme();
    }
  }

  void read_lexeme() {
    const size_t begin = at_;
    if (peek() == '"' || peek() == '\'') return read_string();
    if (is_digit(peek())) return read_number();
    if (is_name_character(peek())) {
      while (is_name_character(peek())) ++at_;
      if (at_ - begin > max_name_bytes) fail("the name is too long", begin);
      return emit(Lexeme::Kind::name, source_.substr(begin, at_ - begin), begin);
    }
    constexpr std::string_view pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    const bool pair =
        std::find(std::begin(pairs), std::end(pairs), source_.substr(at_, 2)) != std::end(pairs);
    if (!pair && std::string_view("+-*/%~[](){}<>=.:|,").find(peek()) == npos) {
      fail(std::string("unexpected character '") + peek() + "'", at_);
    }
    at_ += pair ? 2 : 1;
    emit(Lexeme::Kind::symbol, source_.substr(begin, at_ - begin), begin);
  }

  void skip_digits() {
    while (is_digit(peek()) || (peek() == '_' && is_digit(peek(1)))) ++at_;
  }

  void read_number() {
    const size_t begin = at_;
    if (peek() == '0' && std::string_view("xXoObB").find(peek(1)) != npos) {
      while (is_name_character(peek())) ++at_;
    }
    skip_digits();
    const size_t integer_end = at_;
    // In `pairs.0.1` the numbers are indices.
    if (at(begin - 1) != '.') {
      if (peek() == '.' && is_digit(peek(1))) ++at_;
      skip_digits();
      const size_t exponent = peek(1) == '+' || peek(1) == '-' ? 2 : 1;
      if ((peek() == 'e' || peek() == 'E') && is_digit(peek(exponent))) at_ += exponent;
      skip_digits();
    }
    std::string digits(source_.substr(begin, at_ - begin));
    std::erase(digits, '_');
    emit(at_ == integer_end ? Lexeme::Kind::integer : Lexeme::Kind::real, digits, begin);
  }

  void read_string() {
    const size_t begin = at_++;
    std::string text;
    while (peek() != source_[begin]) {
      if (at_ + 1 >= source_.size()) fail("the string is not closed", begin);
      if (peek() == '\\') {
        read_escape(text);
      } else {
        text += source_[at_++];
      }
    }
    ++at_;
    emit(Lexeme::Kind::string, text, begin);
  }

  void read_escape(std::string& text) {
    constexpr std::string_view letters = "abfnrtv\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = peek(1);
    const bool octal = letter >= '0' && letter <= '7';
    const size_t width = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    at_ += octal ? 1 : 2;
    if (width > 0) {
      const std::string_view digits = source_.substr(at_, width);
      uint32_t code = 0;
      const char* end =
          std::from_chars(digits.data(), digits.data() + digits.size(), code, octal ? 8 : 16).ptr;
      const auto size = static_cast<size_t>(end - digits.data());
      if (!octal && size != width) fail("the escape has too few digits", at_);
      append_utf8(text, code);
      at_ += size;
    } else if (const size_t index = letters.find(letter); index != npos) {
      text += meanings[index];
    } else if (letter != '\n') {
      text += {'\\', letter};
    }
  }

  std::string_view source_;
  size_t at_ = 0;
  size_t counted_ = 0;
  Place place_;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  return Lexer(normalized(source)).run();
}

}  // namespace bramble::jinja
