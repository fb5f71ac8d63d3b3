// Deterministic finite automata over bytes or code points. Unlike grammars, they can be intersected.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/grammar_error.h"
#include "engine/text/grammar/symbol_set.h"

namespace bramble {

struct Automaton {
  static constexpr size_t max_states = 30'000;
  static constexpr uint32_t unreachable = UINT32_MAX;

  struct Edge {
    SymbolSet::Range symbols;
    uint32_t target;
  };
  struct State {
    std::vector<Edge> edges;  // in order of symbol
    bool accepts = false;
  };

  // `unreachable` if there is no such edge.
  uint32_t next(uint32_t state, char32_t symbol) const;
  bool accepts(std::string_view utf8) const;
  // For each state, the fewest symbols that lead to acceptance, or `unreachable`.
  std::vector<uint32_t> distances() const;

  std::vector<State> states;  // the first is the start
};

// Makes a state of each key that `start` leads to. `describe(key, edge)` calls `edge(symbols, next_key)` in
// order of symbol, and returns whether the key accepts. Throws Unenforceable past `max_states`.
template <typename Key, typename Describe>
Automaton explore(const Key& start, Effort& effort, Describe describe) {
  std::map<Key, uint32_t> numbers{{start, 0}};
  std::vector<const Key*> keys{&numbers.begin()->first};
  Automaton automaton;
  while (automaton.states.size() < keys.size()) {
    if (keys.size() > Automaton::max_states) throw Unenforceable("is too complex to enforce");
    Automaton::State state;
    const auto edge = [&](SymbolSet::Range symbols, const Key& next) {
      effort.spend(8);
      const auto [entry, is_new] = numbers.try_emplace(next, static_cast<uint32_t>(keys.size()));
      if (is_new) keys.push_back(&entry->first);
      Automaton::Edge* last = state.edges.empty() ? nullptr : &state.edges.back();
      if (last != nullptr && last->target == entry->second && last->symbols.last + 1 == symbols.first) {
        last->symbols.last = symbols.last;
      } else {
        state.edges.push_back({symbols, entry->second});
      }
    };
    state.accepts = describe(*keys[automaton.states.size()], edge);
    automaton.states.push_back(std::move(state));
  }
  return automaton;
}

Automaton intersect(const Automaton& left, const Automaton& right, Effort& effort);
// The texts of characters that `automaton` does not accept.
Automaton complement(Automaton automaton);
// Any text of characters but these.
Automaton none_of(const std::vector<std::string_view>& texts, Effort& effort);
// Any `least` characters or more.
Automaton at_least(size_t least, Effort& effort);
// Reads any symbols until one of the markers, which are ASCII, is complete. It accepts there if that is the
// marker at `index`; without an index, it accepts everywhere before.
Automaton search_for(const std::vector<std::string>& markers, std::optional<size_t> index, Effort& effort);

}  // namespace bramble
