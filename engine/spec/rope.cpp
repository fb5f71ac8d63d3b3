#include "engine/spec/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/io/parsing.h"
#include "engine/kernels/kernel_set.h"
#include "engine/kernels/portable_math.h"

namespace bramble {
namespace {

constexpr double turn = 2 * std::numbers::pi;

void require_positive(std::string_view name, double value) {
  if (!(value > 0 && value < 1e31)) refuse("the RoPE {} is {}; it must be a positive number", name, value);
}

std::vector<double> plain_frequencies(float base, size_t dimensions) {
  if (!(base > 1 && std::isfinite(base))) refuse("the RoPE base is {}; it must be above 1", base);
  if (dimensions > max_head_size) {
    refuse("the head size is {}; it must be from 1 to {}", dimensions, max_head_size);
  }
  std::vector<double> frequencies(dimensions / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const double exponent = static_cast<double>(2 * i) / static_cast<double>(dimensions);
    frequencies[i] = portable_exp(-exponent * portable_log(base));
  }
  return frequencies;
}

// Pairs that turn often within the original context keep their frequency, those that turn seldom are slowed
// by the factor, and a ramp joins the two.
void apply_yarn(const RopeSpec& rope, std::vector<double>& frequencies) {
  const auto context = static_cast<double>(rope.original_context);
  require_positive("original context", context);
  require_positive("beta_fast", rope.beta_fast);
  require_positive("beta_slow", rope.beta_slow);
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_turning = [&](double times) {
    return pairs * portable_log(context / (times * turn)) / portable_log(rope.base);
  };
  double low = pair_turning(rope.beta_fast);
  double high = pair_turning(rope.beta_slow);
  low = std::max(rope.truncate ? std::floor(low) : low, 0.0);
  high = std::min(rope.truncate ? std::ceil(high) : high, 2 * pairs - 1);
  if (low == high) high += 0.001;
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const double slowed = std::clamp((static_cast<double>(i) - low) / (high - low), 0.0, 1.0);
    frequencies[i] *= 1 - slowed + slowed / rope.factor;
  }
}

}  // namespace

std::vector<float> llama3_divisors(float base, size_t dimensions, const Llama3Scaling& scaling) {
  require_positive("factor", scaling.factor);
  require_positive("original context", scaling.original_context);
  const double low = scaling.low_frequency_factor;
  const double high = scaling.high_frequency_factor;
  std::vector<float> divisors;
  for (const double frequency : plain_frequencies(base, dimensions)) {
    const double turns = scaling.original_context * frequency / turn;
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    divisors.push_back(static_cast<float>(1 / ((1 - kept) / scaling.factor + kept)));
  }
  return divisors;
}

double yarn_magnitude(double factor, double weight) {
  require_positive("factor", factor);
  return factor <= 1 ? 1 : 0.1 * weight * portable_log(factor) + 1;
}

double longrope_magnitude(double factor, double original_context) {
  require_positive("factor", factor);
  require_positive("original context", original_context - 1);
  return factor <= 1 ? 1 : std::sqrt(1 + portable_log(factor) / portable_log(original_context));
}

std::vector<float> rope_frequencies(const RopeSpec& rope) {
  std::vector<double> frequencies = plain_frequencies(rope.base, rope.dimensions);
  for (size_t i = 0; i < rope.divisors.size(); ++i) {
    // Exactly zero, as the tiny sines would give slow subnormals.
    frequencies[i] = rope.divisors[i] == still_pair_divisor ? 0 : frequencies[i] / rope.divisors[i];
  }
  if (rope.scaling == RopeScaling::linear) {
    for (double& frequency : frequencies) frequency /= rope.factor;
  } else if (rope.scaling == RopeScaling::yarn) {
    apply_yarn(rope, frequencies);
  }
  return {frequencies.begin(), frequencies.end()};
}

float rope_magnitude(const RopeSpec& rope) {
  const double own = rope.scaling == RopeScaling::yarn ? yarn_magnitude(rope.factor) : 1;
  return static_cast<float>(rope.attention_factor * own);
}

void validate(const RopeSpec& rope) {
  if (rope.dimensions % 2 != 0) {
    refuse("RoPE turns {} dimensions; it must be an even number", rope.dimensions);
  }
  require_positive("factor", rope.factor);
  if (!rope.long_divisors.empty()) {
    require_positive("original context", static_cast<double>(rope.original_context));
  }
  for (const std::vector<float>& divisors : {rope.divisors, rope.long_divisors}) {
    if (!divisors.empty() && divisors.size() != rope.dimensions / 2) {
      refuse("expected {} RoPE frequency divisors, found {}", rope.dimensions / 2, divisors.size());
    }
    for (const float divisor : divisors) require_positive("frequency divisor", divisor);
    RopeSpec chosen = rope;
    chosen.divisors = divisors;
    const auto usable = [](float frequency) { return frequency >= 0 && frequency <= 16; };
    if (!std::ranges::all_of(rope_frequencies(chosen), usable) || !std::isfinite(rope_magnitude(rope))) {
      refuse("the RoPE base or scaling gives unusable frequencies");
    }
  }
}

}  // namespace bramble
