#include "engine/text/grammar/automaton.h"

#include <algorithm>
#include <set>

#include "engine/text/utf8.h"

namespace bramble {

uint32_t Automaton::next(uint32_t state, char32_t symbol) const {
  const std::vector<Edge>& edges = states[state].edges;
  const auto edge =
      std::ranges::partition_point(edges, [&](const Edge& before) { return before.symbols.last < symbol; });
  return edge == edges.end() || edge->symbols.first > symbol ? unreachable : edge->target;
}

bool Automaton::accepts(std::string_view utf8) const {
  uint32_t state = 0;
  for (size_t at = 0; at < utf8.size() && state != unreachable;) {
    const Utf8Character character = read_utf8(utf8, at);
    state = next(state, character.code);
    at += character.size;
  }
  return state != unreachable && states[state].accepts;
}

std::vector<uint32_t> Automaton::distances() const {
  std::vector<std::vector<uint32_t>> sources(states.size());
  std::vector<uint32_t> distance(states.size(), unreachable);
  std::vector<uint32_t> queue;
  for (uint32_t state = 0; state < states.size(); ++state) {
    for (const Edge& edge : states[state].edges) sources[edge.target].push_back(state);
    if (!states[state].accepts) continue;
    distance[state] = 0;
    queue.push_back(state);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    const uint32_t state = queue[next];
    for (const uint32_t source : sources[state]) {
      if (distance[source] != unreachable) continue;
      distance[source] = distance[state] + 1;
      queue.push_back(source);
    }
  }
  return distance;
}

Automaton intersect(const Automaton& left, const Automaton& right, Effort& effort) {
  using Pair = std::pair<uint32_t, uint32_t>;
  return explore(Pair{0, 0}, effort, [&](Pair pair, const auto& edge) {
    const Automaton::State& one = left.states[pair.first];
    const Automaton::State& other = right.states[pair.second];
    effort.spend(one.edges.size() + other.edges.size());
    for (auto a = one.edges.begin(), b = other.edges.begin();
         a != one.edges.end() && b != other.edges.end();) {
      const SymbolSet::Range both{std::max(a->symbols.first, b->symbols.first),
                                  std::min(a->symbols.last, b->symbols.last)};
      if (both.first <= both.last) edge(both, Pair{a->target, b->target});
      ++(a->symbols.last < b->symbols.last ? a : b);
    }
    return one.accepts && other.accepts;
  });
}

Automaton complement(Automaton automaton) {
  const auto sink = static_cast<uint32_t>(automaton.states.size());
  automaton.states.emplace_back();
  for (Automaton::State& state : automaton.states) {
    SymbolSet taken;
    for (const Automaton::Edge& edge : state.edges) taken.add(edge.symbols);
    const SymbolSet rest = SymbolSet::characters().without(taken);
    for (const SymbolSet::Range range : rest.ranges()) state.edges.push_back({range, sink});
    std::sort(state.edges.begin(), state.edges.end(),
              [](const Automaton::Edge& a, const Automaton::Edge& b) { return a.symbols < b.symbols; });
    state.accepts = !state.accepts;
  }
  return automaton;
}

Automaton none_of(const std::vector<std::string_view>& texts, Effort& effort) {
  Automaton trie{.states = {{}}};
  // In order of bytes, which for UTF-8 is that of code points, so only a state's last edge can be shared.
  for (const std::string_view text : std::set(texts.begin(), texts.end())) {
    effort.spend(4 * text.size());
    uint32_t state = 0;
    for (size_t at = 0; at < text.size();) {
      const Utf8Character character = read_utf8(text, at);
      at += character.size;
      std::vector<Automaton::Edge>& edges = trie.states[state].edges;
      if (edges.empty() || edges.back().symbols.first != character.code) {
        effort.spend(100);  // which also keeps the number of states within bounds
        edges.push_back({{character.code, character.code}, static_cast<uint32_t>(trie.states.size())});
      }
      state = edges.back().target;
      if (state == trie.states.size()) trie.states.emplace_back();
    }
    trie.states[state].accepts = true;
  }
  return complement(std::move(trie));
}

Automaton at_least(size_t least, Effort& effort) {
  const SymbolSet any = SymbolSet::characters();
  return explore(size_t{0}, effort, [&](size_t count, const auto& edge) {
    for (const SymbolSet::Range range : any.ranges()) edge(range, std::min(count + 1, least));
    return count == least;
  });
}

// A state is the longest end of the text that begins a marker.
Automaton search_for(const std::vector<std::string>& markers, std::optional<size_t> index, Effort& effort) {
  std::set<char> letters;
  for (const std::string& marker : markers) letters.insert(marker.begin(), marker.end());
  const auto begins_marker = [&](const std::string& text) {
    return std::ranges::any_of(markers, [&](const std::string& marker) { return marker.starts_with(text); });
  };
  return explore(std::string(), effort, [&](const std::string& matched, const auto& edge) {
    for (size_t i = 0; i < markers.size(); ++i) {
      if (matched.ends_with(markers[i])) return i == index;
    }
    char32_t first_other = 0;
    for (const char letter : letters) {
      const char32_t code = static_cast<uint8_t>(letter);
      if (first_other < code) edge({first_other, code - 1}, "");
      std::string next = matched + letter;
      while (!begins_marker(next)) next.erase(0, 1);
      edge({code, code}, next);
      first_other = code + 1;
    }
    edge({first_other, last_code_point}, "");
    return !index;
  });
}

}  // namespace bramble
