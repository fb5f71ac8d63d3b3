// GrammarBuilder's rules for whitespace and free text.
#include <map>

#include "engine/text/grammar/grammar.h"

namespace bramble {
namespace {

constexpr size_t max_indent = 64;

// The longest start of the marker that ends the text, when `byte` follows `matched` bytes of it.
size_t match_after(std::string_view marker, size_t matched, char byte) {
  for (size_t kept = matched + 1; kept-- > 0;) {
    if (marker[kept] == byte && marker.substr(0, matched).ends_with(marker.substr(0, kept))) return kept + 1;
  }
  return 0;
}

// Reads no further than the first occurrence of the marker, and accepts either there or everywhere before.
Automaton search_for(std::string_view marker, bool accepts_at_marker, Effort& effort) {
  return explore(size_t{0}, effort, [&](size_t matched, const auto& edge) {
    if (matched == marker.size()) return accepts_at_marker;
    for (char32_t byte = 0; byte < 256; ++byte) {
      edge({byte, byte}, match_after(marker, matched, static_cast<char>(byte)));
    }
    return !accepts_at_marker;
  });
}

// A state for each node of the openings' trie, and one for text that has left it.
Automaton avoid_openings(const std::vector<std::string>& openings, Effort& effort) {
  struct TrieNode {
    std::map<char32_t, uint32_t> next;
    bool is_opening = false;
  };
  constexpr uint32_t root = 0;
  constexpr uint32_t outside = 1;
  std::vector<TrieNode> trie(2);
  for (const std::string& opening : openings) {
    effort.spend(8 * opening.size());
    uint32_t node = root;
    for (const unsigned char byte : opening) {
      node = trie[node].next.try_emplace(byte, static_cast<uint32_t>(trie.size())).first->second;
      if (node == trie.size()) trie.emplace_back();
    }
    trie[node].is_opening = true;
  }
  for (const char32_t blank : {U' ', U'\t', U'\r', U'\n'}) trie[root].next[blank] = root;

  Automaton automaton;
  for (const TrieNode& node : trie) {
    Automaton::State& state = automaton.states.emplace_back();
    if (node.is_opening) continue;
    state.accepts = true;
    char32_t first_unlisted = 0;
    for (const auto& [byte, target] : node.next) {
      if (first_unlisted < byte) state.edges.push_back({{first_unlisted, byte - 1}, outside});
      state.edges.push_back({{byte, byte}, target});
      first_unlisted = byte + 1;
    }
    if (first_unlisted < 256) state.edges.push_back({{first_unlisted, 255}, outside});
  }
  return automaton;
}

}  // namespace

GrammarBuilder::Rule GrammarBuilder::whitespace() {
  return shared("whitespace", [&] {
    const Rule indent = repeat(one_byte({{'\t', '\t'}, {' ', ' '}}), 0, max_indent);
    return sequence({optional(literal(" ")), optional(sequence({repeat(literal("\n"), 1, 2), indent}))});
  });
}

GrammarBuilder::Rule GrammarBuilder::text_not_starting_with(const std::vector<std::string>& openings) {
  return bytes_of(avoid_openings(openings, effort_));
}

GrammarBuilder::Rule GrammarBuilder::text_through(std::string_view marker,
                                                  const std::vector<std::string>& openings) {
  return bytes_of(intersect(search_for(marker, true, effort_), avoid_openings(openings, effort_), effort_));
}

GrammarBuilder::Rule GrammarBuilder::text_without(std::string_view marker,
                                                  const std::vector<std::string>& openings) {
  return bytes_of(intersect(search_for(marker, false, effort_), avoid_openings(openings, effort_), effort_));
}

}  // namespace bramble
