// SentencePiece's "precompiled charsmap", which replaces characters much as Unicode's NFKC does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

class CharacterMap {
 public:
  // The size of a double-array trie in four bytes, the trie, and the replacements, each ended by a NUL. An
  // empty one replaces nothing. Throws ModelError.
  explicit CharacterMap(std::string_view bytes);

  // Takes and gives valid UTF-8.
  std::string apply(std::string_view text) const;

 private:
  std::optional<std::string_view> replacement_of_start(std::string_view text) const;
  void append_grapheme(std::string_view grapheme, std::string& out) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace bramble
