// The one order of tokens that sampling and logprobs use: by score, and the lower id on a tie.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/formats/vocabulary.h"

namespace bramble {

struct Candidate {
  float score = 0;
  Token token = 0;
};

// An object, unlike a function pointer, is inlined into the standard algorithms.
inline constexpr auto precedes = [](const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
};

// Leaves the first `count` (at least 1) of `scores` [vocab] in `best`, unsorted, in one pass. Skips
// -infinity. `best` never grows beyond the size of `scores`.
void select_best(std::span<const float> scores, size_t count, std::vector<Candidate>& best);

}  // namespace bramble
