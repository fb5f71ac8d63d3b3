#include "engine/text/tokenizer/added_tokens.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace bramble {

AddedTokens::AddedTokens(const Vocabulary& vocabulary, const PieceTable& pieces) {
  const std::set<Token> before(vocabulary.strip_before.begin(), vocabulary.strip_before.end());
  const std::set<Token> after(vocabulary.strip_after.begin(), vocabulary.strip_after.end());
  // Hugging Face looks for these before it replaces spaces, so U+2581 in one matches only itself.
  const bool as_spelled = vocabulary.algorithm == TokenizerAlgorithm::character_bpe;
  for (size_t i = 0; i < vocabulary.kinds.size(); ++i) {
    const TokenKind kind = vocabulary.kinds[i];
    const bool control = kind == TokenKind::control || kind == TokenKind::unknown;
    const auto token = static_cast<Token>(i);
    const std::string_view text = as_spelled ? vocabulary.tokens[i] : pieces.piece(token);
    if (text.empty() || (!control && kind != TokenKind::user_defined)) continue;
    entries_.push_back({std::string(text), token, control, before.contains(token), after.contains(token)});
    first_bytes_.set(static_cast<unsigned char>(text[0]));
  }
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.text, a.token) < std::tie(b.text, b.token);
  });
}

const AddedTokens::Entry* AddedTokens::match(std::string_view text, size_t control_room) const {
  if (text.empty() || !first_bytes_[static_cast<unsigned char>(text[0])]) return nullptr;
  const Entry* longest = nullptr;
  // [first, last) are the entries that start with the text's first i bytes and are longer than that.
  auto first = entries_.begin();
  auto last = entries_.end();
  for (size_t i = 0; i < text.size() && first != last; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto byte_of = [i](const Entry& entry) { return static_cast<unsigned char>(entry.text[i]); };
    first = std::partition_point(first, last, [&](const Entry& entry) { return byte_of(entry) < byte; });
    last = std::partition_point(first, last, [&](const Entry& entry) { return byte_of(entry) == byte; });
    for (; first != last && first->text.size() == i + 1; ++first) {
      if (!first->control || i < control_room) longest = &*first;
    }
  }
  return longest;
}

}  // namespace bramble
