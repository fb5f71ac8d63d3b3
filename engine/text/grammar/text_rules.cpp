// GrammarBuilder's rules for whitespace and free text.
#include <map>

#include "engine/text/grammar/grammar.h"

namespace bramble {
namespace {

constexpr size_t max_indent = 64;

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

GrammarBuilder::Rule GrammarBuilder::text_without(const std::vector<std::string>& markers,
                                                  const std::vector<std::string>& openings) {
  const Automaton text = avoid_openings(openings, effort_);
  return bytes_of(markers.empty() ? text
                                  : intersect(search_for(markers, std::nullopt, effort_), text, effort_));
}

GrammarBuilder::Rule GrammarBuilder::text_through(const std::vector<std::string>& markers, size_t index,
                                                  const std::vector<std::string>& openings) {
  return bytes_of(intersect(search_for(markers, index, effort_), avoid_openings(openings, effort_), effort_));
}

}  // namespace bramble
