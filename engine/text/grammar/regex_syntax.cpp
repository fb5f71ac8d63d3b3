#include "engine/text/grammar/regex_syntax.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <cctype>
#include <charconv>
#include <optional>

#include "engine/text/grammar/grammar_error.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

constexpr size_t max_pattern_bytes = 10'000;
constexpr size_t max_group_depth = 50;

// What every engine matches, and what some engine does.
struct CharacterClass {
  SymbolSet certain;
  SymbolSet possible;

  static CharacterClass exactly(const SymbolSet& set) { return {set, set}; }
  static CharacterClass ascii_or(const SymbolSet& ascii, SymbolSet more) {
    more.add(ascii);
    return {ascii, more};
  }
  CharacterClass negated() const {
    return {SymbolSet::characters().without(possible), SymbolSet::characters().without(certain)};
  }
  std::optional<char32_t> only_member() const {
    const std::vector<SymbolSet::Range>& ranges = possible.ranges();
    if (ranges.size() != 1 || ranges[0].first != ranges[0].last) return std::nullopt;
    return ranges[0].first;
  }
};

// Those of every script. Unicode has none past its second plane.
const SymbolSet& decimal_digits() {
  static const SymbolSet digits = [] {
    SymbolSet set;
    for (char32_t code = 0; code < 0x20000; ++code) {
      if (utf8proc_category(static_cast<utf8proc_int32_t>(code)) == UTF8PROC_CATEGORY_ND) {
        set.add({code, code});
      }
    }
    return set;
  }();
  return digits;
}

std::optional<CharacterClass> shorthand_class(char32_t letter) {
  const SymbolSet beyond_ascii{{0x80, last_code_point}};
  switch (letter) {
    case 'd':
      return CharacterClass::ascii_or({{'0', '9'}}, decimal_digits());
    case 'w':
      return CharacterClass::ascii_or({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}, beyond_ascii);
    case 's': {
      SymbolSet spaces{{0x1C, 0x1F}, {0x2000, 0x200A}, {0x2028, 0x2029}};
      for (const char32_t code : {0x85, 0xA0, 0x1680, 0x180E, 0x202F, 0x205F, 0x3000, 0xFEFF}) {
        spaces.add({code, code});
      }
      return CharacterClass::ascii_or({{'\t', '\r'}, {' ', ' '}}, spaces);
    }
    case 'D':
    case 'W':
    case 'S':
      return shorthand_class(letter - 'A' + 'a')->negated();
    default:
      return std::nullopt;
  }
}

[[noreturn]] void unsupported(std::string_view what) {
  throw Unenforceable(fmt::format("uses {}, which is not supported", what));
}

[[noreturn]] void malformed(std::string_view why) {
  throw Unenforceable(fmt::format("is not a valid regular expression: {}", why));
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : rest_(pattern) {}

  Regex parse() {
    Regex regex;
    if (rest_.starts_with("^(?=") || rest_.starts_with("^(?!")) {
      take("^");
      while (rest_.starts_with("(?=") || rest_.starts_with("(?!")) {
        is_negated_ = rest_[2] == '!';
        rest_.remove_prefix(3);
        regex.lookaheads.push_back({anchored(group_body(0)), is_negated_});
      }
      is_negated_ = false;
      regex.root = anchored(sequence(0));
      if (rest_.starts_with('|')) unsupported("a lookahead in one of several alternatives");
    } else {
      regex.root = choice(0);
    }
    if (!rest_.empty()) malformed("a ) closes no group");
    return regex;
  }

 private:
  using Kind = RegexNode::Kind;

  static RegexNode anchored(RegexNode node) {
    RegexNode both{.kind = Kind::sequence, .children = {{.kind = Kind::text_start}}};
    both.children.push_back(std::move(node));
    return both;
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_character() {
    if (rest_.empty()) malformed("it ends within a class or an escape");
    const Utf8Character character = read_utf8(rest_, 0);
    rest_.remove_prefix(character.size);
    return character.code;
  }

  std::optional<size_t> take_number() {
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error == std::errc::result_out_of_range) unsupported("a count of billions");
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  RegexNode choice(size_t depth) {
    RegexNode node{.kind = Kind::choice};
    do {
      node.children.push_back(sequence(depth));
    } while (take("|"));
    return node;
  }

  RegexNode sequence(size_t depth) {
    RegexNode node{.kind = Kind::sequence};
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      RegexNode item = atom(depth);
      if (std::optional<RegexNode> repeat = quantifier()) {
        if (rest_.starts_with('+')) unsupported("a possessive quantifier");
        take("?");  // lazy or greedy, the same texts match
        repeat->children.push_back(std::move(item));
        item = std::move(*repeat);
      }
      node.children.push_back(std::move(item));
    }
    return node;
  }

  std::optional<RegexNode> quantifier() {
    const auto counted = [](size_t least, size_t most) {
      if (least > most) malformed("a quantifier's counts are out of order");
      return RegexNode{.kind = Kind::repeat, .least = least, .most = most};
    };
    if (take("*")) return counted(0, RegexNode::unbounded);
    if (take("+")) return counted(1, RegexNode::unbounded);
    if (take("?")) return counted(0, 1);
    if (rest_.starts_with("{,")) unsupported("a quantifier with no lower count");
    const std::string_view before = rest_;
    if (const std::optional<size_t> least = take("{") ? take_number() : std::nullopt) {
      const size_t most = take(",") ? take_number().value_or(RegexNode::unbounded) : *least;
      if (take("}")) return counted(*least, most);
    }
    rest_ = before;  // any other brace is itself
    return std::nullopt;
  }

  RegexNode atom(size_t depth) {
    if (quantifier()) malformed("a quantifier follows nothing");
    if (take("^")) return {.kind = Kind::text_start};
    if (take("$")) return {.kind = Kind::text_end};
    if (take("(")) return group(depth);
    CharacterClass members;
    if (take(".")) {
      members = CharacterClass::ascii_or({{'\n', '\n'}}, {{'\r', '\r'}, {0x2028, 0x2029}}).negated();
    } else {
      members = take("[") ? bracket_class() : class_member();
    }
    const SymbolSet& chosen = is_negated_ ? members.possible : members.certain;
    return {.kind = Kind::characters, .characters = chosen.without({{0xD800, 0xDFFF}})};
  }

  RegexNode group(size_t depth) {
    if (take("?=") || take("?!")) unsupported("a lookahead that is not straight after a leading ^");
    if (take("?<=") || take("?<!")) unsupported("a lookbehind");
    if (take("?<") || take("?P<")) {
      const size_t end = rest_.find('>');
      if (end == std::string_view::npos) malformed("a group's name has no end");
      rest_.remove_prefix(end + 1);
    } else if (!take("?:") && rest_.starts_with('?')) {
      unsupported("flags or a special group");
    }
    return group_body(depth);
  }

  RegexNode group_body(size_t depth) {
    if (depth == max_group_depth) unsupported(fmt::format("groups more than {} deep", max_group_depth));
    RegexNode node = choice(depth + 1);
    if (!take(")")) malformed("a group is not closed");
    return node;
  }

  CharacterClass bracket_class() {
    const bool is_inverted = take("^");
    if (rest_.starts_with(']')) unsupported("a class that starts with ]");
    CharacterClass members;
    // Whatever a shorthand means, with its opposite it means everything.
    for (const std::string_view both : {R"(\s\S)", R"(\S\s)", R"(\d\D)", R"(\D\d)", R"(\w\W)", R"(\W\w)"}) {
      if (rest_.starts_with(both)) members = CharacterClass::exactly(SymbolSet::characters());
    }
    while (!take("]")) {
      if (rest_.starts_with("[:")) unsupported("a POSIX class");
      CharacterClass member = class_member();
      const std::optional<char32_t> first = member.only_member();
      if (first && !rest_.starts_with("-]") && take("-")) {
        const std::optional<char32_t> last = class_member().only_member();
        if (!last || *last < *first) malformed("a class has a bad range");
        member = CharacterClass::exactly({{*first, *last}});
      }
      members.certain.add(member.certain);
      members.possible.add(member.possible);
    }
    return is_inverted ? members.negated() : members;
  }

  CharacterClass class_member() {
    char32_t code = take_character();
    if (code == '\\') {
      code = take_character();
      if (std::optional<CharacterClass> shorthand = shorthand_class(code)) return *shorthand;
      if (code < 0x80 && std::isalnum(static_cast<int>(code)) != 0) code = escaped(static_cast<char>(code));
    }
    return CharacterClass::exactly({{code, code}});
  }

  char32_t escaped(char letter) {
    if (const size_t index = std::string_view("tnvfr").find(letter); index != std::string_view::npos) {
      return static_cast<char32_t>('\t' + index);
    }
    if (letter == 'x' || letter == 'u') return hexadecimal(letter == 'x' ? 2 : 4);
    if (letter == 'b' || letter == 'B') unsupported("a word boundary");
    if (letter == 'p' || letter == 'P') unsupported("a Unicode property");
    if (letter == 'k' || (letter >= '1' && letter <= '9')) unsupported("a backreference");
    unsupported(fmt::format("the escape \\{}", letter));
  }

  char32_t hexadecimal(size_t digits) {
    uint32_t code = 0;
    const std::string_view text = rest_.substr(0, digits);
    const char* end = std::from_chars(text.data(), text.data() + text.size(), code, 16).ptr;
    if (text.size() < digits || end != text.data() + text.size()) {
      unsupported(fmt::format("an escape without its {} hexadecimal digits", digits));
    }
    if (!SymbolSet::characters().contains(code)) unsupported("a surrogate");
    rest_.remove_prefix(digits);
    return code;
  }

  std::string_view rest_;
  bool is_negated_ = false;  // within a negative lookahead, where matching more is the safe side
};

}  // namespace

Regex parse_regex(std::string_view pattern) {
  if (pattern.size() > max_pattern_bytes) {
    throw Unenforceable(fmt::format("is longer than {} bytes", max_pattern_bytes));
  }
  return RegexParser(pattern).parse();
}

}  // namespace bramble
