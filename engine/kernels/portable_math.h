// Functions that libm rounds differently from one machine to the next, built from IEEE operations alone.
#pragma once

#include <span>

namespace bramble {

struct SineCosine {
  double sine;
  double cosine;
};

// For |angle| below 2^26 radians.
SineCosine portable_sincos(double angle);

// For finite x > 0.
double portable_log(double x);

double portable_exp(double x);

// out[i] = exp((values[i] - maximum) * scale), on the vector kernels. Needs values[i] <= maximum and
// scale > 0. Gives exactly zero below exp(-60), and for -infinity. `out` may be `values`.
void softmax_terms(std::span<const float> values, float maximum, float scale, float* out);

}  // namespace bramble
