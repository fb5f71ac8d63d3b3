#include "engine/generate/draft/lookup.h"

#include <algorithm>

namespace bramble {
namespace {

constexpr size_t longest_edit = 12;  // tokens that a resumed copy may skip
// Other texts may be other clients', who could be read out by probing with a few words of theirs.
constexpr size_t shortest_match_elsewhere = 8;

// Visits the first text last, and each from its start.
template <class Visit>
void for_each_match(std::span<const std::span<const Token>> texts, const Visit& visit) {
  const std::span<const Token> ending = texts[0].last(std::min(texts[0].size(), max_match_length));
  for (size_t index = texts.size(); index-- > 0;) {
    const std::span<const Token> text = texts[index];
    for (size_t offset = 1; offset < text.size(); ++offset) {
      if (text[offset - 1] != ending.back()) continue;
      const std::span<const Token> before = text.first(offset);
      const auto end = std::mismatch(ending.rbegin(), ending.rend(), before.rbegin(), before.rend()).first;
      const auto length = static_cast<size_t>(end - ending.rbegin());
      if (index == 0 || length >= shortest_match_elsewhere) {
        visit(Match{text[offset], {index, offset}, length});
      }
    }
  }
}

size_t merit_of(const Match& match) {
  return 2 * match.length + (match.resumes ? 5 : 0);
}

}  // namespace

std::optional<Match> find_match(std::span<const std::span<const Token>> texts,
                                std::optional<TextPlace> copied_to) {
  if (texts[0].empty()) return std::nullopt;
  Match best;
  for_each_match(texts, [&](Match match) {
    match.resumes = copied_to && match.place.text == copied_to->text &&
                    match.place.offset >= copied_to->offset &&
                    match.place.offset <= copied_to->offset + longest_edit;
    // Of equals, the one that skips least, or else the latest.
    if (merit_of(match) > merit_of(best) || (merit_of(match) == merit_of(best) && !match.resumes)) {
      best = match;
    }
  });
  if (best.length == 0) return std::nullopt;
  for_each_match(texts, [&](const Match& match) {
    best.is_contested |= match.length >= best.length && match.next != best.next;
  });
  return best;
}

}  // namespace bramble
