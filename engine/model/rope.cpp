#include "engine/model/rope.h"

#include "engine/kernels/portable_math.h"

namespace bramble {

Rope::Rope(const ModelConfig& config)
    : hyper_(config.hyper),
      pairs_(hyper_.head_size / 2),
      cosines_(config.batch_size * pairs_),
      sines_(cosines_.size()) {}

void Rope::place(size_t token, size_t position) {
  for (size_t i = 0; i < pairs_; ++i) {
    // The angle is rounded to a float, as it was when the models were trained.
    const SineCosine turn = portable_sincos(static_cast<float>(position) * hyper_.rope_frequencies[i]);
    cosines_[token * pairs_ + i] = static_cast<float>(turn.cosine) * hyper_.rope_magnitude;
    sines_[token * pairs_ + i] = static_cast<float>(turn.sine) * hyper_.rope_magnitude;
  }
}

void Rope::rotate(size_t token, const float* head, float* out) const {
  const float* cosines = &cosines_[token * pairs_];
  const float* sines = &sines_[token * pairs_];
  const auto turn = [&](size_t i, float x, float y) {
    out[i] = x * cosines[i] - y * sines[i];
    out[i + pairs_] = x * sines[i] + y * cosines[i];
  };
  if (hyper_.rope_pairs == RopePairs::adjacent) {
    for (size_t i = 0; i < pairs_; ++i) turn(i, head[2 * i], head[2 * i + 1]);
  } else {
    for (size_t i = 0; i < pairs_; ++i) turn(i, head[i], head[i + pairs_]);
  }
}

}  // namespace bramble
