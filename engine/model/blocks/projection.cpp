#include "engine/model/blocks/projection.h"

#include <algorithm>

namespace bramble {

size_t Projection::add(const Matrix& matrix, std::span<const float> bias) {
  const size_t first = columns();
  for (size_t strip = 0; strip < matrix.strips(); ++strip) strips_.push_back({&matrix, strip, bias});
  return first;
}

void Projection::run(const Activation& input) {
  tokens_ = input.rows();
  node_.pool.for_each(strips_.size(), [&](size_t i) {
    StripOutput out;
    input.multiply(*strips_[i].matrix, strips_[i].index, out);
    add_bias(strips_[i].bias, *strips_[i].matrix, strips_[i].index, tokens_, out);
    for (size_t token = 0; token < tokens_; ++token) {
      std::ranges::copy(out.rows[token], row(token) + i * strip_rows);
    }
  });
}

void add_bias(std::span<const float> bias, const Matrix& matrix, size_t strip, size_t tokens,
              StripOutput& out) {
  if (bias.empty()) return;
  const size_t first = matrix.rows.begin + strip * strip_rows;
  float own[strip_rows] = {};  // the last strip may have fewer rows
  std::copy_n(&bias[first], std::min(strip_rows, bias.size() - first), own);
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t i = 0; i < strip_rows; ++i) out.rows[token][i] += own[i];
  }
}

}  // namespace bramble
