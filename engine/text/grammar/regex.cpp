#include "engine/text/grammar/regex.h"

#include <algorithm>
#include <utility>

#include "engine/text/grammar/regex_syntax.h"

namespace bramble {
namespace {

// Thompson's construction, then the subset construction.
class RegexCompiler {
 public:
  explicit RegexCompiler(Effort& effort) : effort_(effort) {}

  Automaton compile(const RegexNode& root) {
    add({.node = &any_, .next = {matched}});
    const uint32_t start = add({.next = {add_node(root, matched)}});
    seen_in_.resize(places_.size() + 1);
    if (!reach({start}, false, false).empty()) {  // a match may also begin later
      const uint32_t skip = add({.node = &any_, .next = {start}});
      places_[start].next.push_back(skip);
    }
    using Key = std::pair<Places, bool>;  // and whether at the start of the text
    return explore(Key{reach({start}, true, false), true}, effort_, [&](const Key& key, const auto& edge) {
      const std::vector<char32_t> cuts = boundaries(key.first);
      for (size_t index = 0; index + 1 < cuts.size(); ++index) {
        Places next = reach(after(key.first, cuts[index]), false, false);
        if (!next.empty()) edge({cuts[index], cuts[index + 1] - 1}, Key{std::move(next), false});
      }
      return reach(key.first, key.second, true) == Places{matched};
    });
  }

 private:
  using Kind = RegexNode::Kind;
  using Places = std::vector<uint32_t>;
  struct Place {
    const RegexNode* node = nullptr;  // characters or an anchor; with none, `next` is reached freely
    Places next;
  };
  static constexpr uint32_t matched = 0;  // any text may follow
  static constexpr size_t max_steps = 10'000'000;

  // One expression may take only part of the whole effort, so that a guide can go on without it.
  void spend(size_t steps) {
    effort_.spend(steps);
    steps_ += steps;
    if (steps_ > max_steps) throw Unenforceable("is too complex to enforce");
  }

  uint32_t add(Place place) {
    if (places_.size() > Automaton::max_states) throw Unenforceable("is too complex to enforce");
    places_.push_back(std::move(place));
    return static_cast<uint32_t>(places_.size() - 1);
  }

  // Returns the place from which `node` leads to `next`.
  uint32_t add_node(const RegexNode& node, uint32_t next) {
    spend(4);
    if (node.kind == Kind::repeat) return add_repeat(node, next);
    if (node.kind == Kind::sequence) {
      for (size_t index = node.children.size(); index-- > 0;) next = add_node(node.children[index], next);
      return next;
    }
    if (node.kind != Kind::choice) return add({&node, {next}});
    Places options;
    for (const RegexNode& child : node.children) options.push_back(add_node(child, next));
    return add({.next = std::move(options)});
  }

  uint32_t add_repeat(const RegexNode& node, uint32_t next) {
    const RegexNode& child = node.children[0];
    uint32_t first = next;
    if (node.most == RegexNode::unbounded) {
      first = add({.next = {next}});
      const uint32_t body = add_node(child, first);
      places_[first].next.push_back(body);
    } else {
      for (size_t count = node.least; count < node.most; ++count) {
        first = add({.next = {next, add_node(child, first)}});
      }
    }
    for (size_t count = 0; count < node.least; ++count) first = add_node(child, first);
    return first;
  }

  // The places that `open` lead to without reading, and that wait for a character or for the end.
  Places reach(Places open, bool at_start, bool at_end) {
    ++search_;
    Places waiting;
    while (!open.empty()) {
      spend(1);
      const uint32_t index = open.back();
      open.pop_back();
      if (index == matched) return {matched};
      if (std::exchange(seen_in_[index], search_) == search_) continue;
      const Place& place = places_[index];
      if (place.node == nullptr || (place.node->kind == Kind::text_start && at_start) ||
          (place.node->kind == Kind::text_end && at_end)) {
        open.insert(open.end(), place.next.begin(), place.next.end());
      } else if (place.node->kind != Kind::text_start) {
        waiting.push_back(index);
      }
    }
    std::sort(waiting.begin(), waiting.end());
    return waiting;
  }

  // Between two neighbours, all characters lead to the same places.
  std::vector<char32_t> boundaries(const Places& places) {
    std::vector<char32_t> cuts;
    for (const uint32_t index : places) {
      spend(4 * places_[index].node->characters.ranges().size());
      for (const SymbolSet::Range range : places_[index].node->characters.ranges()) {
        cuts.insert(cuts.end(), {range.first, range.last + 1});
      }
    }
    std::sort(cuts.begin(), cuts.end());
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    return cuts;
  }

  Places after(const Places& places, char32_t character) {
    spend(8 + places.size());
    Places next;
    for (const uint32_t index : places) {
      if (places_[index].node->characters.contains(character)) next.push_back(places_[index].next[0]);
    }
    return next;
  }

  Effort& effort_;
  size_t steps_ = 0;
  const RegexNode any_{.kind = Kind::characters, .characters = SymbolSet::characters()};
  std::vector<Place> places_;
  std::vector<size_t> seen_in_;  // by place: the last search that came by
  size_t search_ = 0;
};

}  // namespace

Automaton regex_automaton(std::string_view pattern, Effort& effort) {
  effort.spend(8 * std::min<size_t>(pattern.size(), 10'000));
  const Regex regex = parse_regex(pattern);
  Automaton automaton = RegexCompiler(effort).compile(regex.root);
  for (const Regex::Lookahead& lookahead : regex.lookaheads) {
    Automaton ahead = RegexCompiler(effort).compile(lookahead.node);
    if (lookahead.is_negative) ahead = complement(std::move(ahead));
    automaton = intersect(automaton, ahead, effort);
  }
  return automaton;
}

}  // namespace bramble
