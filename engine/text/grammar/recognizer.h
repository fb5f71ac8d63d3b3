// A grammar as a deterministic automaton over bytes, whose states are made as they are reached.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "engine/text/grammar/grammar.h"
#include "engine/text/grammar/item_sets.h"

namespace bramble {

// From every state but `dead`, some text completes the match.
class Recognizer {
 public:
  using State = uint16_t;
  static constexpr State dead = 0;
  static constexpr State unknown = UINT16_MAX;

  // What may come next in a state.
  struct Outlook {
    std::bitset<256> bytes;
    bool is_complete = false;
    // In a JSON string, any this many characters that need no escape may follow.
    uint32_t plain_room = 0;
    bool plain_room_is_exact = false;  // and no more of them may
  };

  explicit Recognizer(std::shared_ptr<const Grammar> grammar);

  State start() { return start({grammar_->root}); }
  // Of another rule of the builder that made the grammar.
  State start(GrammarBuilder::Rule rule);
  // `unknown` until it has been learned.
  State next(State state, uint8_t byte) const { return table_[size_t{state} * 256 + byte]; }
  State learn(State state, uint8_t byte);
  // Learns and forgets as needed, so no other state outlives the call.
  State after(State state, std::string_view text);
  Outlook outlook(State state) { return expanded(state).outlook; }

  // When full, it must forget before it learns more.
  bool is_full() const;
  // Drops all other states, and renumbers these.
  void forget_all_but(std::span<State> states);

 private:
  struct Details {
    uint32_t kernel = 0;   // the set of items that the last byte led to
    uint32_t readers = 0;  // the set of items that read the next byte
    bool is_expanded = false;
    Outlook outlook;
  };

  void clear_states();
  State state_of(uint32_t kernel);
  const Details& expanded(State state);
  std::bitset<256> bytes_read() const;
  void expand_pending();
  void expand(const ParseItem& item);
  void expand_repeat(const ParseItem& item, const Grammar::Node& node);
  void expand_machine(const ParseItem& item, const Grammar::Node& node);
  void expand_unordered(const ParseItem& item, const Grammar::Node& node);
  bool can_finish(uint32_t node, uint32_t nesting) const;
  void enter(uint32_t node, uint32_t nesting, uint32_t then);
  void resume(uint32_t set);
  uint32_t single(const ParseItem& item) { return sets_.intern({&item, 1}); }

  std::shared_ptr<const Grammar> grammar_;
  ItemSets sets_;
  size_t item_limit_;
  std::vector<State> table_;  // [state][byte]
  std::vector<Details> details_;
  std::vector<State> states_by_kernel_;

  // Scratch for one expansion
  Outlook found_;
  std::vector<ParseItem> pending_, round_, readers_, string_characters_;
  std::set<ParseItem> choices_seen_;
  std::vector<uint32_t> resumed_in_;  // by set: the last expansion that resumed it
  uint32_t expansion_ = 0;
};

}  // namespace bramble
