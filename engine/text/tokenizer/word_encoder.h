// Turns one word into tokens by merging neighbours, best pair first. All the algorithms work this way;
// they differ in what a word starts as and in what makes a pair best.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/formats/vocabulary.h"
#include "engine/text/tokenizer/piece_table.h"

namespace bramble {

class WordEncoder {
 public:
  // A stretch of the word. Once merged into its left neighbour its size is 0.
  struct Symbol {
    uint32_t begin = 0;
    uint32_t size = 0;
    Token token = no_token;
    int32_t previous = -1;
    int32_t next = -1;
  };
  struct Candidate {
    float cost = 0;     // the lowest merges first, and of equals the leftmost
    int32_t left = 0;   // a symbol's index
    uint32_t size = 0;  // of both symbols when queued; symbols only grow, so this shows a stale entry
    Token token = no_token;
  };
  // Reused from word to word, by one thread.
  struct Scratch {
    std::vector<Symbol> symbols;
    std::vector<Candidate> heap;
  };

  // Keeps a reference to `pieces`. Throws ModelError.
  WordEncoder(const Vocabulary& vocabulary, const PieceTable& pieces, bool start_from_characters);

  void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const;

 private:
  struct Merge {
    Token left;
    Token right;
    Token joined;
    uint32_t rank;
  };

  void read_merges(const Vocabulary& vocabulary);
  size_t cut(std::string_view word, size_t begin, std::vector<Symbol>& symbols) const;
  void merge(std::string_view word, Scratch& scratch) const;
  void offer_pair(std::string_view word, int32_t left, Scratch& scratch) const;
  void spell_out(std::string_view bytes, std::vector<Token>& tokens) const;

  const PieceTable& pieces_;
  TokenizerAlgorithm algorithm_;
  bool start_from_characters_;
  std::vector<float> scores_;
  std::vector<Merge> merges_;          // sorted by left, right and rank
  std::vector<uint32_t> first_merge_;  // by left token, with one more at the end
  std::array<Token, 256> byte_tokens_{};
  std::array<std::bitset<256>, 256> follows_;  // [byte][next byte]: whether any token has that pair
  Token unknown_ = no_token;
};

}  // namespace bramble
