#include "engine/text/grammar/token_trie.h"

#include <algorithm>
#include <optional>

#include "engine/text/utf8.h"

namespace bramble {
namespace {

struct Spelling {
  std::string_view bytes;
  uint32_t token;
};

std::optional<size_t> plain_length(std::string_view piece) {
  for (const char symbol : piece) {
    const auto byte = static_cast<uint8_t>(symbol);
    if (byte < ' ' || byte == '"' || byte == '\\') return std::nullopt;
  }
  const size_t characters = count_characters(piece);
  if (characters > TokenTrie::max_plain_characters || !is_valid_utf8(piece)) return std::nullopt;
  return characters;
}

std::vector<TokenTrie::Node> trie_of(std::vector<Spelling>& spellings, uint32_t no_token_here) {
  std::sort(spellings.begin(), spellings.end(),
            [](const Spelling& a, const Spelling& b) { return a.bytes < b.bytes; });
  std::vector<TokenTrie::Node> nodes;
  std::vector<size_t> path;
  const auto close_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) {
      nodes[path.back()].subtree_end = static_cast<uint32_t>(nodes.size());
    }
  };
  std::string_view previous;
  for (const auto& [bytes, token] : spellings) {
    // The last byte is never shared, so that two tokens with the same bytes get a node each.
    const auto differs =
        std::mismatch(bytes.begin(), bytes.end() - 1, previous.begin(), previous.end()).first;
    close_to(differs - bytes.begin());
    for (size_t depth = path.size(); depth < bytes.size(); ++depth) {
      path.push_back(nodes.size());
      nodes.push_back({0, no_token_here, static_cast<uint16_t>(depth), static_cast<uint8_t>(bytes[depth])});
    }
    nodes.back().token = token;
    previous = bytes;
  }
  close_to(0);
  nodes.shrink_to_fit();
  return nodes;
}

}  // namespace

TokenTrie::TokenTrie(const Tokenizer& tokenizer, size_t vocab_size)
    : tokenizer_(tokenizer),
      vocab_size_(vocab_size),
      plain_masks_((max_plain_characters + 1) * mask_words()) {
  const size_t words = mask_words();
  std::vector<Spelling> plain;
  std::vector<Spelling> others;
  for (uint32_t id = 0; id < vocab_size; ++id) {
    const auto token = static_cast<Token>(id);
    if (tokenizer_.is_end(token)) {
      end_tokens_.push_back(token);
      continue;
    }
    const std::string_view piece = tokenizer_.piece(token);
    if (tokenizer_.is_control(token) || piece.empty() || piece.size() > max_token_bytes) continue;
    const std::optional<size_t> length = plain_length(piece);
    (length ? plain : others).push_back({piece, id});
    if (length) plain_masks_[*length * words + id / 64] |= uint64_t{1} << id % 64;
  }
  for (size_t word = words; word < plain_masks_.size(); ++word) {
    plain_masks_[word] |= plain_masks_[word - words];
  }
  plain_nodes_ = trie_of(plain, static_cast<uint32_t>(words * 64));
  other_nodes_ = trie_of(others, static_cast<uint32_t>(words * 64));
}

std::span<const uint64_t> TokenTrie::plain_mask(size_t characters) const {
  return std::span(plain_masks_)
      .subspan(std::min(characters, max_plain_characters) * mask_words(), mask_words());
}

}  // namespace bramble
