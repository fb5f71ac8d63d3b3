#include "engine/text/grammar/constraint.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace bramble {
namespace {

constexpr size_t max_mask_bytes = size_t{4} << 20;  // in all

void allow(uint64_t* bits, uint32_t token) {
  bits[token / 64] |= uint64_t{1} << token % 64;
}

}  // namespace

Constraint::Constraint(std::shared_ptr<const Grammar> grammar, const TokenTrie& trie,
                       std::vector<Token> visible, bool drops_leading_space)
    : trie_(&trie),
      visible_(std::move(visible)),
      recognizer_(std::move(grammar)),
      path_(TokenTrie::max_token_bytes + 2, recognizer_.start()),
      mark_(path_[0]),
      drops_space_(drops_leading_space),
      is_complete_(recognizer_.outlook(path_[0]).is_complete) {
  std::erase_if(visible_, [&](Token token) {
    return static_cast<size_t>(token) >= trie.vocab_size() || trie.tokenizer().is_end(token);
  });
}

void Constraint::make_room(size_t depth) {
  if (!recognizer_.is_full()) return;
  path_[depth + 1] = mark_;
  recognizer_.forget_all_but(std::span(path_).first(depth + 2));
  mark_ = path_[depth + 1];
  masks_.clear();
}

inline Constraint::State Constraint::step(size_t depth, uint8_t byte) {
  const State known = recognizer_.next(path_[depth], byte);
  if (known != Recognizer::unknown) return known;
  make_room(depth);
  return recognizer_.learn(path_[depth], byte);
}

Constraint::State Constraint::state_after(std::string_view piece) {
  if (piece.empty() || piece.size() > TokenTrie::max_token_bytes) return Recognizer::dead;
  if (drops_space_ && piece.front() == ' ') piece.remove_prefix(1);
  path_[1] = path_[0];
  for (const char byte : piece) path_[1] = step(1, static_cast<uint8_t>(byte));
  return path_[1];
}

void Constraint::allow_from(std::span<const TokenTrie::Node> nodes, uint64_t* bits) {
  const bool drops_space = drops_space_;
  for (size_t index = 0; index < nodes.size();) {
    const TokenTrie::Node node = nodes[index];
    const bool is_dropped = drops_space && node.depth == 0 && node.byte == ' ';
    const State state = is_dropped ? path_[0] : step(node.depth, node.byte);
    if (state == Recognizer::dead) {
      index = node.subtree_end;
      continue;
    }
    path_[node.depth + 1] = state;
    allow(bits, node.token);
    ++index;
  }
}

Constraint::Mask Constraint::compute_mask() {
  // The spare word takes the bit of the nodes that end no token, which saves a branch.
  Mask mask{.bits = std::vector<uint64_t>(trie_->mask_words() + 1)};
  uint64_t* bits = mask.bits.data();
  const Recognizer::Outlook outlook = recognizer_.outlook(path_[0]);
  if (!drops_space_ &&
      (outlook.plain_room_is_exact || outlook.plain_room >= TokenTrie::max_plain_characters)) {
    std::ranges::copy(trie_->plain_mask(outlook.plain_room), bits);
  } else {
    allow_from(trie_->plain_nodes(), bits);
  }
  allow_from(trie_->other_nodes(), bits);
  for (const Token token : visible_) {
    if (state_after(trie_->tokenizer().piece(token)) != Recognizer::dead) allow(bits, token);
  }
  if (is_complete_) {
    for (const Token token : trie_->end_tokens()) allow(bits, token);
  }
  mask.bits.pop_back();
  for (const uint64_t word : mask.bits) mask.count += word == 0 ? 0 : std::popcount(word);
  return mask;
}

Constraint::Allowed Constraint::allowed() {
  auto found = masks_.find(path_[0]);
  if (found == masks_.end()) {
    if (masks_.size() * trie_->mask_words() * sizeof(uint64_t) >= max_mask_bytes) masks_.clear();
    Mask mask = compute_mask();  // may renumber the state
    found = masks_.emplace(path_[0], std::move(mask)).first;
  }
  return {found->second.bits, found->second.count};
}

Constraint::State Constraint::state_after(Token token) {
  const Tokenizer& tokenizer = trie_->tokenizer();
  if (tokenizer.is_end(token) && is_complete_) return path_[0];
  const bool is_hidden = tokenizer.is_control(token) && std::ranges::find(visible_, token) == visible_.end();
  const bool is_text =
      static_cast<size_t>(token) < trie_->vocab_size() && !tokenizer.is_end(token) && !is_hidden;
  return is_text ? state_after(tokenizer.piece(token)) : Recognizer::dead;
}

bool Constraint::allows(Token token) {
  return state_after(token) != Recognizer::dead;
}

void Constraint::accept(Token token) {
  const State state = state_after(token);
  if (state == Recognizer::dead) {
    throw std::logic_error(fmt::format("the grammar does not allow token {}", token));
  }
  move_to(state);
}

void Constraint::move_to(State state) {
  path_[0] = state;
  if (drops_space_) masks_.clear();  // the first mask holds only for the first token
  drops_space_ = false;
  is_complete_ = recognizer_.outlook(state).is_complete;
}

std::string Constraint::forced_text(size_t most_bytes) {
  std::string text;
  for (path_[1] = path_[0]; text.size() < most_bytes;) {
    const Recognizer::Outlook outlook = recognizer_.outlook(path_[1]);
    if (outlook.is_complete || outlook.bytes.count() != 1) break;
    uint8_t byte = 0;
    while (!outlook.bytes[byte]) ++byte;
    text += static_cast<char>(byte);
    path_[1] = step(1, byte);
  }
  return text;
}

}  // namespace bramble
