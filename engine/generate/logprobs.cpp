#include "engine/generate/logprobs.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "engine/kernels/portable_math.h"
#include "engine/model/ranking.h"

namespace bramble {
namespace {

double sum_of_terms(std::span<const float> logits, float maximum) {
  std::array<float, 1024> terms{};
  double sum = 0;
  for (size_t first = 0; first < logits.size(); first += terms.size()) {
    const size_t count = std::min(terms.size(), logits.size() - first);
    softmax_terms(logits.subspan(first, count), maximum, 1, terms.data());
    for (size_t i = 0; i < count; ++i) sum += terms[i];
  }
  return sum;
}

}  // namespace

Logprobs logprobs_of(std::span<const float> logits, Token chosen, size_t top) {
  std::vector<Candidate> best;
  select_best(logits, std::max<size_t>(top, 1), best);
  std::ranges::sort(best, precedes);

  const float maximum = best.front().score;
  const double log_sum = portable_log(sum_of_terms(logits, maximum));
  const auto logprob = [&](double logit) {
    return static_cast<float>(
        std::clamp<double>(logit - maximum - log_sum, std::numeric_limits<float>::lowest(), 0));
  };

  Logprobs result{.chosen = logprob(logits[chosen])};
  best.resize(std::min(top, best.size()));
  for (const Candidate& candidate : best) result.top.push_back({candidate.token, logprob(candidate.score)});
  return result;
}

}  // namespace bramble
