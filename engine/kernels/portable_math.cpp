#include "engine/kernels/portable_math.h"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/kernels/dispatch.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {

SineCosine portable_sincos(double angle) {
  // angle = quarter_turns * pi/2 + r. The first part of pi/2 has 26 bits, so its product is exact.
  constexpr double half_pi_high = 0x1.921fb5p0;
  constexpr double half_pi_low = 0x1.110b4611a6263p-26;
  const double quarter_turns = std::floor(angle * (2 / std::numbers::pi) + 0.5);
  const double r = angle - quarter_turns * half_pi_high - quarter_turns * half_pi_low;
  // Taylor series in nested form; for |r| <= pi/4 the first term left out is below 2^-58.
  double sine = 1;
  double cosine = 1;
  for (int n = 16; n >= 2; n -= 2) {
    sine = 1 - sine * r * r * (1.0 / (n * (n + 1)));
    cosine = 1 - cosine * r * r * (1.0 / (n * (n - 1)));
  }
  sine *= r;
  switch (static_cast<int64_t>(quarter_turns) & 3) {
    case 0:
      return {sine, cosine};
    case 1:
      return {cosine, -sine};
    case 2:
      return {-sine, -cosine};
    default:
      return {-cosine, sine};
  }
}

double portable_log(double x) {
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --exponent;
  }
  // log(m) = 2 atanh(s), with |s| below 0.172.
  const double s = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int n = 21; n >= 1; n -= 2) series = series * s * s + 1.0 / n;
  return exponent * std::numbers::ln2 + 2 * s * series;
}

double portable_exp(double x) {
  if (!(std::abs(x) < 1000)) return x < 0 ? 0 : x * HUGE_VAL;
  const double halvings = std::floor(x / std::numbers::ln2);
  const double rest = x - halvings * std::numbers::ln2;
  double sum = 1;
  for (int term = 20; term > 0; --term) sum = 1 + sum * rest / term;
  return std::ldexp(sum, static_cast<int>(halvings));
}

void softmax_terms(std::span<const float> values, float maximum, float scale, float* out) {
  default_kernel_set().softmax_terms(values.data(), values.size(), maximum, scale, out);
}

}  // namespace bramble
