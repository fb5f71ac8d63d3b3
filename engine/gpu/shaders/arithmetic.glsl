// The CPU's results from a device that may lack a fused multiply-add, and may flush subnormals to zero.
//
// A number is tame if it is zero, or so far from both ends of the range that no subnormal and no overflow can
// come of it. The device's own operations are right for those, and the others take a slow, exact path.
// No operator is ever contracted or regrouped; see strict_spirv.h.
#include "memory.glsl"
#include "soft_float.glsl"

// What the probe found.
layout(constant_id = 0) const bool fuses = false;
layout(constant_id = 1) const bool keeps_subnormals = false;
layout(constant_id = 2) const bool keeps_half_subnormals = false;
const bool is_ieee = fuses && keeps_subnormals;

// Numbers of at least 2^-40 are multiples of 2^-63. So their products, and all sums of those, are multiples
// of 2^-126, which is the least normal number. An f16 is a multiple of 2^-24, and leaves its partner more
// room.
const int least_tame = -40;
const int least_tame_beside_half = -79;

bool is_tame(float x, int least_exponent) {
  const uint least = uint(127 + least_exponent) << 23;
  return is_ieee || is_zero(x) || magnitude_of(x) - least < ((127u + 40) << 23) - least;
}

bool is_tame(float x) {
  return is_tame(x, least_tame);
}

// The rounded sum, and what it lacks.
vec2 two_sum(float a, float b) {
  const float sum = a + b;
  const float of_b = sum - a;
  return vec2(sum, (a - (sum - of_b)) + (b - of_b));
}

// Two parts of 12 bits, whose products are exact.
vec2 split(float x) {
  const float scaled = x * 4097;
  const float high = scaled - (scaled - x);
  return vec2(high, x - high);
}

// Without a fused one, this is Boldo and Melquiond's method: the two errors' sum is rounded to odd.
float tame_fma(float a, float b, float c) {
  if (fuses) return fma(a, b, c);
  const vec2 x = split(a), y = split(b);
  const float product = a * b;
  const vec2 sum = two_sum(c, product);
  const vec2 errors = two_sum(sum.y, x.x * y.x - product + x.x * y.y + x.y * y.x + x.y * y.y);
  const uint toward_zero = floatBitsToUint(errors.x) - (sign_of(errors.x) != sign_of(errors.y) ? 1 : 0);
  const float error = is_zero(errors.y) ? errors.x : uintBitsToFloat(toward_zero | 1);
  return is_zero(error) ? sum.x : sum.x + error;
}

vec4 tame_fma(float a, vec4 b, vec4 c) {
  return vec4(tame_fma(a, b.x, c.x), tame_fma(a, b.y, c.y), tame_fma(a, b.z, c.z), tame_fma(a, b.w, c.w));
}

// These are right for any numbers. The device's result is computed first and then replaced, since a compiler
// may turn a choice between a + b and b into an addition of zero, which flushes b.

float fused(float a, float b, float c) {
  float result = tame_fma(a, b, c);
  if (!is_tame(a) || !is_tame(b) || !is_tame(c)) result = soft_fma(a, b, c);
  return result;
}

vec4 fused(float a, vec4 b, vec4 c) {
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) { c[i] = fused(a, b[i], c[i]); }
  return c;
}

float times(float a, float b) {
  float result = a * b;
  if (!keeps_subnormals && !(is_tame(a) && is_tame(b))) result = soft_fma(a, b, uintBitsToFloat(sign_bit));
  return result;
}

vec2 times(vec2 a, vec2 b) {
  return vec2(times(a.x, b.x), times(a.y, b.y));
}

float plus(float a, float b) {
  float result = a + b;
  if (!keeps_subnormals && !(is_tame(a) && is_tame(b))) result = soft_fma(a, 1, b);
  return result;
}

float negated(float x) {
  return uintBitsToFloat(floatBitsToUint(x) ^ sign_bit);
}

bool is_negative(float x) {
  return floatBitsToUint(x) > sign_bit;
}

bool is_nan(float x) {
  return magnitude_of(x) > infinity_bits;
}

float from_f16(uint bits) {
  if (keeps_half_subnormals || (bits & 0x7C00) != 0) return unpackHalf2x16(bits).x;
  return uintBitsToFloat((bits & 0x8000) << 16 | floatBitsToUint(float(bits & 0x3FF) * (1.0 / 16777216)));
}
