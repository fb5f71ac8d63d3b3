#include "engine/model/blocks/rope.h"

#include <algorithm>

#include "engine/kernels/portable_math.h"

namespace bramble {

Rope::Rope(const RopeSpec& spec, size_t batch_size)
    : order_(spec.pairs),
      frequencies_(rope_frequencies(spec)),
      magnitude_(rope_magnitude(spec)),
      cosines_(batch_size * frequencies_.size()),
      sines_(cosines_.size()) {}

void Rope::place(size_t token, size_t position) {
  const size_t pairs = frequencies_.size();
  for (size_t i = 0; i < pairs; ++i) {
    // The angle is rounded to a float, as it was when the models were trained.
    const SineCosine turn = portable_sincos(static_cast<float>(position) * frequencies_[i]);
    cosines_[token * pairs + i] = static_cast<float>(turn.cosine) * magnitude_;
    sines_[token * pairs + i] = static_cast<float>(turn.sine) * magnitude_;
  }
}

void Rope::rotate(size_t token, std::span<const float> head, float* out) const {
  if (order_ == RopePairs::adjacent) {
    const size_t half = head.size() / 2;
    for (size_t i = 0; i < half; ++i) {
      out[i] = head[2 * i];
      out[i + half] = head[2 * i + 1];
    }
  } else {
    std::ranges::copy(head, out);
  }
  const size_t pairs = frequencies_.size();
  const float* cosines = cosines_.data() + token * pairs;
  const float* sines = sines_.data() + token * pairs;
  for (size_t i = 0; i < pairs; ++i) {
    const float x = out[i];
    const float y = out[i + pairs];
    out[i] = x * cosines[i] - y * sines[i];
    out[i + pairs] = x * sines[i] + y * cosines[i];
  }
}

}  // namespace bramble
