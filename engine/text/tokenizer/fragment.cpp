#include "engine/text/tokenizer/fragment.h"

#include <algorithm>
#include <string>

namespace bramble {

// A line break takes the space, and both are then dropped.
std::vector<Token> encode_fragment(const Tokenizer& tokenizer, std::string_view text, SpecialTokens special) {
  if (!tokenizer.adds_space_prefix()) return tokenizer.encode(text, special);
  std::vector<Token> tokens = tokenizer.encode("\n" + std::string(text), special);
  const auto line_break = std::ranges::find_if(
      tokens, [&](Token token) { return tokenizer.piece(token).find('\n') != std::string_view::npos; });
  if (line_break != tokens.end()) tokens.erase(tokens.begin(), line_break + 1);
  return tokens;
}

}  // namespace bramble
