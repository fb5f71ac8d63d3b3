// The functions of kernels/generic/elementwise.h and gates.h, operation for operation. A plain operator
// stands where a flushed subnormal could not change the result.
#include "arithmetic.glsl"

const float rounder = 12582912;  // 1.5 * 2^23

// False for NaN.
bool exceeds_in_size(float x, float limit) {
  return magnitude_of(x) > floatBitsToUint(limit) && !is_nan(x);
}

float exp_of_negative(float x) {
  if (exceeds_in_size(x, 60)) return 0;
  const float shifted = tame_fma(x, 1.44269502, rounder);
  const float n = shifted - rounder;
  const float r = tame_fma(n, -1.42860677e-06, tame_fma(n, -0.693145752, x));
  const float taylor[] = {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1};
  float series = 1.0 / 5040;
  [[unroll]] for (uint i = 0; i < 7; ++i) { series = tame_fma(series, r, taylor[i]); }
  return series * uintBitsToFloat((floatBitsToUint(shifted) + 127) << 23);
}

float exp_of_minus_size(float x) {
  return exp_of_negative(uintBitsToFloat(floatBitsToUint(x) | sign_bit));
}

float times_sigmoid(float factor, float x) {
  const float small = exp_of_minus_size(x);
  return divide(is_negative(x) ? times(factor, small) : factor, small + 1);
}

// As in gating.h.
const uint silu = 0, gelu = 1, clamped_silu = 2, sigmoid = 3;

float apply_gate(uint gating, float x, float value) {
  float factor = x;
  if (gating == gelu) {
    x = x * (x * x * 0.0713548139 + 1.5957691);
  } else if (gating == clamped_silu) {
    if (exceeds_in_size(x, 7) && !is_negative(x)) factor = 7;
    x = factor * 1.702;
    value = (exceeds_in_size(value, 7) ? (is_negative(value) ? -7.0 : 7.0) : value) + 1;
  } else if (gating == sigmoid) {
    factor = 1;
  }
  return times(times_sigmoid(factor, x), value);
}

// How values become codes, given the largest of their magnitude_of.
struct Rounding {
  float scale;
  float inverse;
};

Rounding rounding_for(uint largest_bits) {
  const float largest = uintBitsToFloat(largest_bits);
  return Rounding(divide(largest, 127), exceeds_in_size(largest, 1e-30) ? divide(127, largest) : 0);
}

uint code_of(float value, float inverse) {
  return floatBitsToUint(value * inverse + rounder) & 0xFF;
}
