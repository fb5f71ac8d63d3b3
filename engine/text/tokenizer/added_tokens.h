// Finds the tokens that are matched whole in text: control and user-defined ones.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/vocabulary.h"
#include "engine/text/tokenizer/piece_table.h"

namespace bramble {

class AddedTokens {
 public:
  struct Entry {
    std::string text;
    Token token = no_token;
    bool control = false;
    bool strips_before = false;
    bool strips_after = false;
  };

  AddedTokens(const Vocabulary& vocabulary, const PieceTable& pieces);

  // The longest that `text` starts with, or null. A control token must fit in `control_room` bytes.
  const Entry* match(std::string_view text, size_t control_room) const;

 private:
  std::vector<Entry> entries_;  // sorted by text
  std::bitset<256> first_bytes_;
};

}  // namespace bramble
