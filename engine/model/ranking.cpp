#include "engine/model/ranking.h"

#include <algorithm>
#include <limits>

namespace bramble {
namespace {

// Returns the lowest score kept.
float trim(std::vector<Candidate>& candidates, size_t count) {
  const auto last = candidates.begin() + static_cast<ptrdiff_t>(count - 1);
  std::nth_element(candidates.begin(), last, candidates.end(), precedes);
  candidates.resize(count);
  return candidates.back().score;
}

}  // namespace

void select_best(std::span<const float> scores, size_t count, std::vector<Candidate>& best) {
  best.clear();
  count = std::min(count, scores.size());
  // The bar soon rises so high that nearly every token costs one comparison. A later token loses a tie.
  float bar = -std::numeric_limits<float>::infinity();
  for (size_t i = 0; i < scores.size(); ++i) {
    if (scores[i] <= bar) continue;
    best.push_back({scores[i], static_cast<Token>(i)});
    if (best.size() == 2 * count) bar = trim(best, count);
  }
  if (best.size() > count) trim(best, count);
}

}  // namespace bramble
