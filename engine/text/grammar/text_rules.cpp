// GrammarBuilder's rules for whitespace and free text.
#include <map>

#include "engine/text/grammar/grammar.h"

namespace bramble {
namespace {

constexpr size_t max_indent = 64;

struct OpeningNode {
  std::map<char32_t, uint32_t> next;
  bool is_opening = false;
  auto operator<=>(const OpeningNode&) const = default;
};

// Makes one of equal subtrees, since a dialect's openings all end with the same names of tools. A child comes
// after its parent, and the first two nodes keep their places.
std::vector<OpeningNode> with_shared_ends(std::vector<OpeningNode> trie) {
  std::vector<OpeningNode> shared(2);
  std::vector<uint32_t> numbers(trie.size());
  std::map<OpeningNode, uint32_t> known;
  for (size_t node = trie.size(); node-- > 0;) {
    for (auto& [byte, child] : trie[node].next) child = numbers[child];
    if (node < 2) {
      shared[node] = trie[node];
      continue;
    }
    const auto [entry, is_new] =
        known.try_emplace(std::move(trie[node]), static_cast<uint32_t>(shared.size()));
    if (is_new) shared.push_back(entry->first);
    numbers[node] = entry->second;
  }
  return shared;
}

// A state for each node of the openings' trie, and one for text that has left it.
Automaton avoid_openings(const std::vector<std::string>& openings, Effort& effort) {
  constexpr uint32_t root = 0;
  constexpr uint32_t outside = 1;
  std::vector<OpeningNode> trie(2);
  for (const std::string& opening : openings) {
    effort.spend(8 * opening.size());
    uint32_t node = root;
    for (const unsigned char byte : opening) {
      node = trie[node].next.try_emplace(byte, static_cast<uint32_t>(trie.size())).first->second;
      if (node == trie.size()) trie.emplace_back();
    }
    trie[node].is_opening = true;
  }
  trie = with_shared_ends(std::move(trie));
  for (const char32_t blank : {U' ', U'\t', U'\r', U'\n'}) trie[root].next[blank] = root;

  Automaton automaton;
  for (const OpeningNode& node : trie) {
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
