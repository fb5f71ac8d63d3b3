// Grammars over bytes, which say what a reply may be.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/automaton.h"
#include "engine/text/grammar/grammar_error.h"

namespace bramble {

// Immutable once built, and so thread-safe. Only the builder and the recognizer need to look inside.
class Grammar {
 public:
  static constexpr uint32_t max_nesting = 64;  // well within what JSON parsers take
  static constexpr uint32_t no_limit = UINT32_MAX;

  enum class Kind : uint8_t {
    literal,
    byte,
    sequence,
    choice,
    repeat,
    string_body,
    nested,
    machine,
    unordered
  };
  struct Node {
    Kind kind;
    uint8_t nesting = max_nesting + 1;  // the fewest levels that a match needs; too many if there is none
    uint32_t begin = 0;  // in `text`, `byte_sets`, `states`, `unordered` or `children`, by kind
    uint32_t size = 0;
    uint32_t least = 0;  // repetitions, required parts, or the greatest distance of a machine's states
    uint32_t most = 0;   // repetitions, parts, or a machine's steps
  };
  // A machine is an automaton whose edges are nodes.
  struct MachineState {
    uint32_t edges_begin;
    uint32_t edges_end;
    uint32_t distance : 31;         // steps to acceptance
    uint32_t takes_plain_text : 1;  // any characters that need no escape in JSON, a step for each
  };
  struct MachineEdge {
    uint32_t node;
    uint32_t target;  // counted from the machine's first state
  };
  // Parts in any order, each at most once. The required ones have the lowest numbers. A part begins with one
  // of its labels, and the labels form a tree, so that thousands of them cost little more to read than a few.
  struct Unordered {
    uint32_t needed;  // a node that nests as deep as a match must; it is never read
    uint32_t separator;
    uint32_t other;  // a part without a label, which may come any number of times
    uint32_t root;   // in `branches`
  };
  struct Branch {
    uint32_t node;            // the text that leads here
    uint32_t children_begin;  // counted from the root; a leaf has none, and one label
    uint32_t children_end;
    uint32_t labels_begin;
    uint32_t labels_end;
  };
  struct Label {
    uint32_t part;
    uint32_t rest;  // the node that follows it
  };

  std::span<const uint32_t> children_of(const Node& node) const {
    return std::span(children).subspan(node.begin, node.size);
  }

  std::vector<Node> nodes;
  std::vector<uint32_t> children;
  std::string text;
  std::vector<std::bitset<256>> byte_sets;
  std::vector<MachineState> states;
  std::vector<MachineEdge> edges;
  std::vector<Unordered> unordered;
  std::vector<Branch> branches;
  std::vector<Label> labels;
  uint32_t root = 0;
};

// Any method throws GrammarError once the grammar is too large.
class GrammarBuilder {
 public:
  static constexpr size_t unbounded = SIZE_MAX;

  // Good only with the builder that made it. The default is `impossible()`.
  struct Rule {
    uint32_t node = 0;
    auto operator<=>(const Rule&) const = default;
  };

  struct Part {
    std::vector<std::vector<Rule>> labels;  // each a sequence of rules that match some text and do not nest
    Rule rest;
    bool is_required;
  };
  // Of the limits on work and on size, `share` of what is left below `ceiling`. Both are from 0 to 1.
  struct Allowance {
    double ceiling;
    double share;
  };

  GrammarBuilder();
  GrammarBuilder(GrammarBuilder&&) = default;  // a copy would point into the original's maps

  // "" is the empty text.
  Rule literal(std::string_view bytes);
  Rule sequence(const std::vector<Rule>& parts);
  Rule choice(const std::vector<Rule>& options);
  Rule repeat(Rule rule, size_t least, size_t most);
  Rule optional(Rule rule);
  // At most one space, two line breaks and 64 spaces or tabs after those, so a model cannot loop on it.
  Rule whitespace();
  // Any bytes, possibly none, that hold none of the markers, and that after any spaces, tabs and line breaks
  // do not start with one of the openings.
  Rule text_without(const std::vector<std::string>& markers, const std::vector<std::string>& openings = {});
  // Such bytes, up to and including the first marker to be complete, which is the one at `index`.
  Rule text_through(const std::vector<std::string>& markers, size_t index,
                    const std::vector<std::string>& openings = {});
  // Throws GrammarError if no text matches. The builder can be used further.
  std::shared_ptr<const Grammar> build(Rule root);

  // The rest is what JSON needs.

  static Rule impossible() { return {}; }
  Rule one_byte(const SymbolSet& bytes);
  Rule bytes_of(const Automaton& automaton);
  // Up to `most` symbols that the automaton accepts; `spell` gives the bytes of any one symbol of a set. With
  // `is_json_string`, they are characters, and it spells as itself each that needs no escape in JSON.
  Rule symbols_of(const Automaton& automaton, size_t most, const std::function<Rule(const SymbolSet&)>& spell,
                  bool is_json_string = false);
  // From one to `most` parts in any order, with separators between. Only `other` may come twice.
  Rule unordered(std::vector<Part> parts, Rule other, Rule separator, size_t most);
  // The inside of a JSON string and its closing quote. `character` must take every character that needs no
  // escape, which lets most of a vocabulary be allowed unseen.
  Rule string_body(Rule character, size_t least, size_t most);
  // One level deeper. It is never entered unless it can be finished within Grammar::max_nesting.
  Rule nested(Rule rule);
  // For recursion, which must pass through `nested`, or come last in its rule and after some text. Define
  // each before `is_possible` or `build`.
  Rule declare();
  void define(Rule declared, Rule rule);
  bool is_possible(Rule rule);
  // Returns false if `make` does, or if it throws GrammarError, as it will past the allowance. The rules that
  // it made are then gone, though its work still counts. Attempts do not nest.
  bool attempt(Allowance allowance, const std::function<bool()>& make);

  // Calls `make` only the first time that the name is asked for.
  template <typename Make>
  Rule shared(const std::string& name, Make make) {
    if (const auto found = shared_.find(name); found != shared_.end()) return found->second;
    const Rule rule = make();
    if (const auto [entry, is_new] = shared_.emplace(name, rule); is_new) shared_in_order_.push_back(entry);
    return rule;
  }
  Effort& effort() { return effort_; }

 private:
  static constexpr size_t max_bytes = size_t{16} << 20;

  Rule add(Grammar::Node node);
  Rule add_parent(Grammar::Node node, const std::vector<Rule>& children);
  Rule add_repeat(Grammar::Kind kind, Rule rule, size_t least, size_t most);
  uint32_t add_label_tree(const std::vector<Part>& parts);
  void measure_nesting();

  Grammar grammar_;
  size_t measured_ = 0;  // nodes whose `nesting` is final
  std::map<std::string, Rule> shared_;
  std::map<SymbolSet, Rule> single_bytes_;
  // So that an attempt can be undone
  std::vector<std::map<std::string, Rule>::iterator> shared_in_order_;
  std::vector<std::map<SymbolSet, Rule>::iterator> single_bytes_in_order_;
  size_t byte_limit_ = max_bytes;
  Effort effort_;
};

}  // namespace bramble
