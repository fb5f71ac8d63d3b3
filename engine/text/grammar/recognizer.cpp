#include "engine/text/grammar/recognizer.h"

#include <algorithm>

namespace bramble {
namespace {

constexpr size_t max_known_states = 16'000;   // 9 MB
constexpr size_t max_known_items = 340'000;   // 8 MB, and at most as much for their index
constexpr uint32_t end_of_text = UINT32_MAX;  // as a node: what follows the root
constexpr uint32_t after_part = UINT32_MAX;   // as a position in an unordered node
// A model that has forgotten a required part may not close, and would make up others for ever.
constexpr uint32_t max_others_before_required = 32;

}  // namespace

Recognizer::Recognizer(std::shared_ptr<const Grammar> grammar)
    : grammar_(std::move(grammar)), item_limit_(max_known_items) {
  clear_states();
}

void Recognizer::clear_states() {
  table_.clear();
  details_.clear();
  states_by_kernel_.clear();
  resumed_in_.clear();
  expansion_ = 0;
  state_of(0);  // dead
}

Recognizer::State Recognizer::start(GrammarBuilder::Rule rule) {
  return state_of(single({.node = rule.node, .then = single({.node = end_of_text})}));
}

Recognizer::State Recognizer::state_of(uint32_t kernel) {
  if (kernel >= states_by_kernel_.size()) states_by_kernel_.resize(2 * sets_.size(), unknown);
  State& state = states_by_kernel_[kernel];
  if (state == unknown) {
    state = static_cast<State>(details_.size());
    details_.push_back({.kernel = kernel});
    table_.resize(table_.size() + 256, unknown);
  }
  return state;
}

bool Recognizer::is_full() const {
  return details_.size() >= max_known_states || sets_.item_count() >= item_limit_;
}

void Recognizer::forget_all_but(std::span<State> states) {
  std::vector<uint32_t> kernels;
  for (const State state : states) kernels.push_back(details_[state].kernel);
  sets_.keep_only(kernels);
  item_limit_ = max_known_items + sets_.item_count();
  clear_states();
  for (size_t index = 0; index < states.size(); ++index) states[index] = state_of(kernels[index]);
}

Recognizer::State Recognizer::learn(State state, uint8_t byte) {
  const Details& details = expanded(state);
  if (!details.outlook.bytes[byte]) return dead;
  pending_.clear();
  for (ParseItem item : sets_[details.readers]) {
    const Grammar::Node& node = grammar_->nodes[item.node];
    const bool matches = node.kind == Grammar::Kind::byte
                             ? grammar_->byte_sets[node.begin][byte]
                             : static_cast<uint8_t>(grammar_->text[node.begin + item.position]) == byte;
    if (!matches) continue;
    if (++item.position < node.size) {
      pending_.push_back(item);
    } else {
      pending_.insert(pending_.end(), sets_[item.then].begin(), sets_[item.then].end());
    }
  }
  sets_.merge(pending_);
  const State target = state_of(sets_.intern(pending_));
  return table_[size_t{state} * 256 + byte] = target;
}

Recognizer::State Recognizer::after(State state, std::string_view text) {
  for (const unsigned char byte : text) {
    if (is_full()) forget_all_but({&state, 1});
    const State known = next(state, byte);
    state = known == unknown ? learn(state, byte) : known;
  }
  return state;
}

const Recognizer::Details& Recognizer::expanded(State state) {
  Details& details = details_[state];
  if (details.is_expanded) return details;
  ++expansion_;
  found_ = {};
  pending_.clear();
  readers_.clear();
  string_characters_.clear();
  choices_seen_.clear();
  resume(details.kernel);
  expand_pending();
  // The characters of strings were held back, to see whether anything but a closing quote competes with them.
  found_.plain_room_is_exact = bytes_read().reset('"').none();
  pending_.swap(string_characters_);
  expand_pending();
  found_.bytes = bytes_read();

  sets_.merge(readers_);
  details = {details.kernel, sets_.intern(readers_), true, found_};
  State* row = &table_[size_t{state} * 256];
  for (size_t byte = 0; byte < 256; ++byte) row[byte] = found_.bytes[byte] ? unknown : dead;
  return details;
}

std::bitset<256> Recognizer::bytes_read() const {
  std::bitset<256> bytes;
  for (const ParseItem& item : readers_) {
    const Grammar::Node& node = grammar_->nodes[item.node];
    if (node.kind == Grammar::Kind::byte) {
      bytes |= grammar_->byte_sets[node.begin];
    } else {
      bytes.set(static_cast<uint8_t>(grammar_->text[node.begin + item.position]));
    }
  }
  return bytes;
}

// In rounds, so that a node that many items enter at once is expanded once.
void Recognizer::expand_pending() {
  while (!pending_.empty()) {
    round_.swap(pending_);
    pending_.clear();
    sets_.merge(round_);
    for (const ParseItem& item : round_) expand(item);
  }
}

bool Recognizer::can_finish(uint32_t node, uint32_t nesting) const {
  return nesting + grammar_->nodes[node].nesting <= Grammar::max_nesting;
}

// Leaving out what cannot be finished is what keeps states from being dead ends.
void Recognizer::enter(uint32_t node, uint32_t nesting, uint32_t then) {
  if (!can_finish(node, nesting)) return;
  pending_.push_back({.node = node, .nesting = nesting, .then = then});
}

void Recognizer::resume(uint32_t set) {
  if (set >= resumed_in_.size()) resumed_in_.resize(2 * sets_.size());
  if (resumed_in_[set] == expansion_) return;
  resumed_in_[set] = expansion_;
  pending_.insert(pending_.end(), sets_[set].begin(), sets_[set].end());
}

void Recognizer::expand(const ParseItem& item) {
  if (item.node == end_of_text) {
    found_.is_complete = true;
    return;
  }
  const Grammar::Node& node = grammar_->nodes[item.node];
  switch (node.kind) {
    case Grammar::Kind::literal:
    case Grammar::Kind::byte:
      return node.size == 0 ? resume(item.then) : readers_.push_back(item);
    case Grammar::Kind::sequence: {
      ParseItem rest = item;
      const uint32_t then = ++rest.position < node.size ? single(rest) : item.then;
      return enter(grammar_->children_of(node)[item.position], item.nesting, then);
    }
    case Grammar::Kind::choice:
      if (!choices_seen_.insert(item).second) return;
      for (const uint32_t child : grammar_->children_of(node)) enter(child, item.nesting, item.then);
      return;
    case Grammar::Kind::nested:
      return enter(grammar_->children[node.begin], item.nesting + 1, item.then);
    case Grammar::Kind::repeat:
    case Grammar::Kind::string_body:
      return expand_repeat(item, node);
    case Grammar::Kind::machine:
      return expand_machine(item, node);
    case Grammar::Kind::unordered:
      return expand_unordered(item, node);
  }
}

void Recognizer::expand_repeat(const ParseItem& item, const Grammar::Node& node) {
  if (item.count >= node.least) resume(item.then);
  if (item.count == node.most) return;
  // With no upper limit, all counts past the lower one are the same state.
  ParseItem again = item;
  if (node.most != Grammar::no_limit || item.count < node.least) ++again.count;
  const uint32_t then = again.count == node.most ? item.then : single(again);
  const uint32_t child = grammar_->children[node.begin];
  if (node.kind == Grammar::Kind::repeat) return enter(child, item.nesting, then);
  found_.plain_room = std::max(found_.plain_room, node.most - item.count);
  string_characters_.push_back({.node = child, .nesting = item.nesting, .then = then});
}

void Recognizer::expand_machine(const ParseItem& item, const Grammar::Node& node) {
  const Grammar::MachineState* states = &grammar_->states[node.begin];
  const Grammar::MachineState& state = states[item.position];
  if (state.distance == 0) resume(item.then);
  if (state.takes_plain_text && node.most - item.count > node.least) {
    found_.plain_room = std::max(found_.plain_room, node.most - item.count - node.least);
  }
  for (uint32_t index = state.edges_begin; index < state.edges_end; ++index) {
    const Grammar::MachineEdge& edge = grammar_->edges[index];
    ParseItem moved = item;
    moved.position = edge.target;
    if (node.most != Grammar::no_limit) ++moved.count;
    if (size_t{moved.count} + states[edge.target].distance > node.most) continue;
    enter(edge.node, item.nesting, single(moved));
  }
}

void Recognizer::expand_unordered(const ParseItem& item, const Grammar::Node& node) {
  const Grammar::Unordered& unordered = grammar_->unordered[node.begin];
  const Grammar::Branch* branches = &grammar_->branches[unordered.root];
  const uint32_t missing = node.least - sets_.count_parts_below(item.seen, node.least);
  const uint32_t written = item.count + sets_.count_parts_below(item.seen, UINT32_MAX);
  const bool has_room = written + missing < node.most;  // for a part that is not required
  const bool takes_other = has_room && (missing == 0 || item.count < max_others_before_required) &&
                           can_finish(unordered.other, item.nesting);
  const auto leads_on = [&](const Grammar::Branch& branch) {
    const auto labels = grammar_->labels.begin();
    return std::any_of(labels + branch.labels_begin, labels + branch.labels_end, [&](Grammar::Label label) {
      return (has_room || label.part < node.least) && !sets_.has_part(item.seen, label.part) &&
             can_finish(label.rest, item.nesting);
    });
  };
  ParseItem moved = item;
  if (item.position == after_part) {
    if (missing == 0) resume(item.then);
    moved.position = 0;
    if (takes_other || leads_on(branches[0])) enter(unordered.separator, item.nesting, single(moved));
    return;
  }
  const Grammar::Branch& branch = branches[item.position];
  for (moved.position = branch.children_begin; moved.position < branch.children_end; ++moved.position) {
    if (leads_on(branches[moved.position])) enter(branches[moved.position].node, item.nesting, single(moved));
  }
  moved.position = after_part;
  if (item.position == 0) {
    if (node.most != Grammar::no_limit || missing > 0) ++moved.count;  // of the others alone
    if (takes_other) enter(unordered.other, item.nesting, single(moved));
  } else if (branch.children_begin == branch.children_end) {
    const Grammar::Label label = grammar_->labels[branch.labels_begin];
    moved.seen = sets_.with_part(item.seen, label.part);
    enter(label.rest, item.nesting, single(moved));
  }
}

}  // namespace bramble
