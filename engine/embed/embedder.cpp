#include "engine/embed/embedder.h"

#include <algorithm>
#include <cmath>

#include "engine/io/parsing.h"
#include "engine/kernels/portable_math.h"

namespace bramble {

void Embedder::check(std::span<const Passage> passages, size_t vocab_size) const {
  for (size_t i = 0; i < passages.size(); ++i) {
    const std::vector<Token>& tokens = passages[i].tokens;
    if (tokens.empty() || tokens.size() > max_tokens()) {
      refuse("passage {} has {} tokens; it must have from 1 to {}", i, tokens.size(), max_tokens());
    }
    if (std::ranges::any_of(tokens, [&](Token token) { return static_cast<size_t>(token) >= vocab_size; })) {
      refuse("passage {} has a token outside the model's vocabulary of {}", i, vocab_size);
    }
  }
}

std::vector<float> finish_vector(std::span<const float> pooled, size_t dimensions, bool normalize) {
  if (dimensions > 0) pooled = pooled.first(std::min(dimensions, pooled.size()));
  std::vector<float> vector(pooled.begin(), pooled.end());
  if (!normalize) return vector;
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::max(std::sqrt(squares), 1e-12);  // as in PyTorch, so that zeros stay zeros
  for (float& value : vector) value = static_cast<float>(value / length);
  return vector;
}

float finish_score(float raw, ScoreActivation activation) {
  if (activation == ScoreActivation::identity || std::isnan(raw)) return raw;
  return static_cast<float>(1 / (1 + portable_exp(std::clamp<double>(-raw, -100, 100))));
}

}  // namespace bramble
