#include "engine/text/grammar/grammar.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace bramble {
namespace {

using Kind = Grammar::Kind;
using Rule = GrammarBuilder::Rule;

template <typename Container>
uint32_t end_of(const Container& container) {
  return static_cast<uint32_t>(container.size());
}

auto tables_of(Grammar& grammar) {
  return std::tie(grammar.nodes, grammar.children, grammar.text, grammar.byte_sets, grammar.states,
                  grammar.edges, grammar.unordered, grammar.branches, grammar.labels);
}

size_t bytes_in(Grammar& grammar) {
  return std::apply([](const auto&... tables) { return (std::span(tables).size_bytes() + ...); },
                    tables_of(grammar));
}

template <typename Map>
void forget_after(size_t count, std::vector<typename Map::iterator>& in_order, Map& map) {
  for (; in_order.size() > count; in_order.pop_back()) map.erase(in_order.back());
}

// The states from which any characters that need no escape in JSON still lead to acceptance.
std::vector<bool> taking_plain_text(const Automaton& automaton, const std::vector<uint32_t>& distances) {
  static const SymbolSet plain = SymbolSet::characters().without({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}});
  const auto count_plain = [](SymbolSet::Range symbols) {
    size_t count = 0;
    for (const SymbolSet::Range range : plain.ranges()) {
      const char32_t first = std::max(range.first, symbols.first);
      const char32_t last = std::min(range.last, symbols.last);
      if (first <= last) count += last - first + 1;
    }
    return count;
  };
  std::vector<std::vector<uint32_t>> sources(distances.size());
  std::vector<uint32_t> failing;
  for (uint32_t state = 0; state < distances.size(); ++state) {
    size_t taken = 0;
    for (const Automaton::Edge& edge : automaton.states[state].edges) {
      const size_t count = distances[edge.target] == Automaton::unreachable ? 0 : count_plain(edge.symbols);
      if (count > 0) sources[edge.target].push_back(state);
      taken += count;
    }
    if (taken < count_plain({0, last_code_point})) failing.push_back(state);
  }
  std::vector<bool> takes(distances.size(), true);
  while (!failing.empty()) {
    const uint32_t state = failing.back();
    failing.pop_back();
    if (takes[state]) failing.insert(failing.end(), sources[state].begin(), sources[state].end());
    takes[state] = false;
  }
  return takes;
}

// No reply is long enough to tell a larger count from none.
uint32_t to_count(size_t count) {
  return static_cast<uint32_t>(std::min<size_t>(count, Grammar::no_limit));
}

// The children of which all, or for a choice one, must match for the node to.
std::span<const uint32_t> needed_children(const Grammar& grammar, const Grammar::Node& node) {
  if (node.kind == Kind::unordered) return {&grammar.unordered[node.begin].needed, 1};
  const bool repeats = node.kind == Kind::repeat || node.kind == Kind::string_body;
  const bool is_leaf = node.kind == Kind::literal || node.kind == Kind::byte || node.kind == Kind::machine;
  if (is_leaf || (repeats && node.least == 0)) return {};
  return grammar.children_of(node);
}

}  // namespace

GrammarBuilder::GrammarBuilder() {
  add({.kind = Kind::choice});  // impossible()
}

Rule GrammarBuilder::add(Grammar::Node node) {
  effort_.spend(8);
  if (bytes_in(grammar_) > byte_limit_) {
    throw GrammarError("the schema is too large: its grammar would take more than 16 MiB");
  }
  grammar_.nodes.push_back(node);
  return {end_of(grammar_.nodes) - 1};
}

Rule GrammarBuilder::add_parent(Grammar::Node node, const std::vector<Rule>& children) {
  node.begin = end_of(grammar_.children);
  node.size = end_of(children);
  for (const Rule child : children) grammar_.children.push_back(child.node);
  return add(node);
}

Rule GrammarBuilder::add_repeat(Kind kind, Rule rule, size_t least, size_t most) {
  if (least > most) return impossible();
  return add_parent({.kind = kind, .least = to_count(least), .most = to_count(most)}, {rule});
}

Rule GrammarBuilder::literal(std::string_view bytes) {
  if (bytes.size() == 1) {
    const char32_t byte = static_cast<uint8_t>(bytes[0]);
    return one_byte({{byte, byte}});
  }
  const uint32_t begin = end_of(grammar_.text);
  grammar_.text += bytes;
  return add({.kind = Kind::literal, .begin = begin, .size = end_of(bytes)});
}

Rule GrammarBuilder::one_byte(const SymbolSet& bytes) {
  if (bytes.ranges().empty()) return impossible();
  if (const auto found = single_bytes_.find(bytes); found != single_bytes_.end()) return found->second;
  std::bitset<256>& set = grammar_.byte_sets.emplace_back();
  for (const SymbolSet::Range range : bytes.ranges()) {
    for (char32_t byte = range.first; byte <= range.last; ++byte) set.set(byte);
  }
  const Rule rule = add({.kind = Kind::byte, .begin = end_of(grammar_.byte_sets) - 1, .size = 1});
  single_bytes_in_order_.push_back(single_bytes_.emplace(bytes, rule).first);
  return rule;
}

Rule GrammarBuilder::sequence(const std::vector<Rule>& parts) {
  if (std::find(parts.begin(), parts.end(), impossible()) != parts.end()) return impossible();
  if (parts.empty()) return literal("");
  return parts.size() == 1 ? parts[0] : add_parent({.kind = Kind::sequence}, parts);
}

Rule GrammarBuilder::choice(const std::vector<Rule>& options) {
  std::vector<Rule> possible = options;
  std::erase(possible, impossible());
  if (possible.empty()) return impossible();
  return possible.size() == 1 ? possible[0] : add_parent({.kind = Kind::choice}, possible);
}

Rule GrammarBuilder::repeat(Rule rule, size_t least, size_t most) {
  return add_repeat(Kind::repeat, rule, least, most);
}

Rule GrammarBuilder::optional(Rule rule) {
  return repeat(rule, 0, 1);
}

Rule GrammarBuilder::string_body(Rule character, size_t least, size_t most) {
  return sequence({add_repeat(Kind::string_body, character, least, most), literal("\"")});
}

Rule GrammarBuilder::nested(Rule rule) {
  return rule == impossible() ? rule : add_parent({.kind = Kind::nested}, {rule});
}

Rule GrammarBuilder::declare() {
  return add_parent({.kind = Kind::choice}, {impossible()});
}

void GrammarBuilder::define(Rule declared, Rule rule) {
  grammar_.children[grammar_.nodes[declared.node].begin] = rule.node;
}

Rule GrammarBuilder::bytes_of(const Automaton& automaton) {
  return symbols_of(automaton, unbounded, [this](const SymbolSet& bytes) { return one_byte(bytes); });
}

Rule GrammarBuilder::symbols_of(const Automaton& automaton, size_t most,
                                const std::function<Rule(const SymbolSet&)>& spell, bool is_json_string) {
  const std::vector<uint32_t> distances = automaton.distances();
  if (distances[0] == Automaton::unreachable || distances[0] > most) return impossible();
  const std::vector<bool> takes_plain_text =
      is_json_string ? taking_plain_text(automaton, distances) : std::vector<bool>(distances.size());
  uint32_t greatest_distance = 0;
  std::vector<Grammar::MachineState> states;
  std::vector<Grammar::MachineEdge> edges;
  for (const Automaton::State& state : automaton.states) {
    effort_.spend(8 * state.edges.size());
    std::map<uint32_t, SymbolSet> by_target;
    for (const Automaton::Edge& edge : state.edges) {
      if (distances[edge.target] != Automaton::unreachable) by_target[edge.target].add(edge.symbols);
    }
    const uint32_t begin = end_of(edges);
    for (const auto& [target, symbols] : by_target) edges.push_back({spell(symbols).node, target});
    const uint32_t distance = distances[states.size()];
    if (distance != Automaton::unreachable) greatest_distance = std::max(greatest_distance, distance);
    states.push_back({begin, end_of(edges), distance, takes_plain_text[states.size()]});
  }
  // Appended only now, as `spell` may have made machines of its own.
  const uint32_t first_state = end_of(grammar_.states);
  const uint32_t offset = end_of(grammar_.edges);
  for (const Grammar::MachineState& state : states) {
    grammar_.states.push_back(
        {state.edges_begin + offset, state.edges_end + offset, state.distance, state.takes_plain_text});
  }
  grammar_.edges.insert(grammar_.edges.end(), edges.begin(), edges.end());
  return add(
      {.kind = Kind::machine, .begin = first_state, .least = greatest_distance, .most = to_count(most)});
}

// Knuth's generalisation of Dijkstra's algorithm: nodes are settled in order of the nesting that they need.
void GrammarBuilder::measure_nesting() {
  const size_t count = grammar_.nodes.size() - measured_;
  std::vector<std::vector<size_t>> parents(count);
  std::vector<size_t> unsettled_children(count, 1);
  // A node is listed once for each of its children that was settled at that level.
  std::array<std::vector<size_t>, Grammar::max_nesting + 2> levels;
  for (size_t index = 0; index < count; ++index) {
    const Grammar::Node& node = grammar_.nodes[measured_ + index];
    const std::span<const uint32_t> children = needed_children(grammar_, node);
    if (node.kind == Kind::sequence) unsettled_children[index] = children.size();
    if (children.empty() && node.kind != Kind::choice) levels[0].push_back(index);
    for (const uint32_t child : children) {
      (child < measured_ ? levels[grammar_.nodes[child].nesting] : parents[child - measured_])
          .push_back(index);
    }
  }
  for (size_t level = 0; level <= Grammar::max_nesting; ++level) {
    while (!levels[level].empty()) {
      const size_t index = levels[level].back();
      levels[level].pop_back();
      if (unsettled_children[index] == 0) continue;
      if (--unsettled_children[index] > 0) continue;
      Grammar::Node& node = grammar_.nodes[measured_ + index];
      node.nesting = static_cast<uint8_t>(level + (node.kind == Kind::nested ? 1 : 0));
      levels[node.nesting].insert(levels[node.nesting].end(), parents[index].begin(), parents[index].end());
    }
  }
  measured_ += count;
}

bool GrammarBuilder::is_possible(Rule rule) {
  measure_nesting();
  return grammar_.nodes[rule.node].nesting <= Grammar::max_nesting;
}

bool GrammarBuilder::attempt(Allowance allowance, const std::function<bool()>& make) {
  const auto limit = [&](size_t used, size_t most) {
    const double left = allowance.ceiling * static_cast<double>(most) - static_cast<double>(used);
    return used + static_cast<size_t>(std::max(left, 0.0) * allowance.share);
  };
  const auto sizes =
      std::apply([](const auto&... tables) { return std::array{tables.size()...}; }, tables_of(grammar_));
  const size_t shared_count = shared_in_order_.size();
  const size_t single_count = single_bytes_in_order_.size();
  effort_.set_limit(limit(effort_.spent(), Effort::max_steps));
  byte_limit_ = limit(bytes_in(grammar_), max_bytes);
  bool is_made = false;
  try {
    is_made = make();
  } catch (const GrammarError&) {
    is_made = false;
  }
  effort_.set_limit(Effort::max_steps);
  byte_limit_ = max_bytes;
  if (is_made) return true;

  size_t index = 0;
  std::apply([&](auto&... tables) { (tables.resize(sizes[index++]), ...); }, tables_of(grammar_));
  measured_ = std::min(measured_, grammar_.nodes.size());
  forget_after(shared_count, shared_in_order_, shared_);
  forget_after(single_count, single_bytes_in_order_, single_bytes_);
  return false;
}

std::shared_ptr<const Grammar> GrammarBuilder::build(Rule root) {
  if (!is_possible(root)) throw GrammarError("no text matches the grammar");
  grammar_.root = root.node;
  return std::make_shared<const Grammar>(grammar_);
}

}  // namespace bramble
