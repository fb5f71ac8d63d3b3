#include "engine/text/tokenizer/added_tokens.h"

#include <algorithm>
#include <tuple>

namespace bramble {

AddedTokens::AddedTokens(const Vocabulary& vocabulary, const PieceTable& pieces) {
  for (size_t i = 0; i < vocabulary.kinds.size(); ++i) {
    const TokenKind kind = vocabulary.kinds[i];
    const bool control = kind == TokenKind::control || kind == TokenKind::unknown;
    const std::string_view text = pieces.piece(static_cast<Token>(i));
    if (text.empty() || (!control && kind != TokenKind::user_defined)) continue;
    entries_.push_back({text, static_cast<Token>(i), control});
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
