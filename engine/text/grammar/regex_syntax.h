// Parses the part of ECMAScript's regular expressions that a finite automaton can enforce.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/text/grammar/symbol_set.h"

namespace bramble {

struct RegexNode {
  enum class Kind { characters, sequence, choice, repeat, text_start, text_end };
  static constexpr size_t unbounded = SIZE_MAX;

  Kind kind;
  SymbolSet characters;
  std::vector<RegexNode> children;
  size_t least = 0;
  size_t most = 0;
};

struct Regex {
  struct Lookahead {
    RegexNode node;  // anchored at the start of the text
    bool is_negative;
  };

  RegexNode root;
  std::vector<Lookahead> lookaheads;  // those straight after a leading ^
};

// Throws Unenforceable, naming the construct. Engines differ on what \d, \w, \s and . mean outside ASCII; the
// result matches only texts that match in all of them.
Regex parse_regex(std::string_view pattern);

}  // namespace bramble
