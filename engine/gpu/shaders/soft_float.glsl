// IEEE arithmetic in integers, which is slow but exact on any device.

const uint sign_bit = 0x80000000u;
const uint infinity_bits = 0x7F800000u;

uint magnitude_of(float x) {
  return floatBitsToUint(x) & ~sign_bit;
}

uint sign_of(float x) {
  return floatBitsToUint(x) & sign_bit;
}

bool is_finite(float x) {
  return magnitude_of(x) < infinity_bits;
}

bool is_zero(float x) {
  return magnitude_of(x) == 0;
}

// Beside a zero, an infinity or a NaN, only the sign of any other number matters.
float stand_in(float x) {
  return is_finite(x) && !is_zero(x) ? uintBitsToFloat(sign_of(x) | floatBitsToUint(1.0)) : x;
}

// mantissa * 2^exponent, with 24 bits in the mantissa.
struct Parts {
  uint mantissa;
  int exponent;
};

Parts parts_of(float x) {
  const int field = int(magnitude_of(x) >> 23);
  const uint mantissa = floatBitsToUint(x) & 0x7FFFFF | (field > 0 ? 0x800000 : 0);
  const int shift = 23 - findMSB(mantissa);
  return Parts(mantissa << shift, max(field, 1) - 150 - shift);
}

// The mantissa is from 1 to 2^63, and its lowest bit is set if any lower one would be.
float round_to_float(uint sign, uint64_t mantissa, int exponent) {
  const uint high = uint(mantissa >> 32);
  const int top = high > 0 ? 32 + findMSB(high) : findMSB(uint(mantissa));
  mantissa <<= 62 - top;
  const int field = exponent + top + 127;
  const int shift = 39 + max(0, 1 - field);
  if (field >= 255) return uintBitsToFloat(sign | infinity_bits);
  if (shift > 63) return uintBitsToFloat(sign);
  const uint64_t below_half = (1ul << (shift - 1)) - 1;
  const uint kept = uint((mantissa + below_half + (mantissa >> shift & 1)) >> shift);
  return uintBitsToFloat(sign | (kept + (uint(max(field, 1) - 1) << 23)));
}

int64_t aligned(uint sign, uint64_t mantissa, int shift) {
  shift = min(shift, 63);
  const int64_t kept = int64_t(mantissa >> shift) | ((mantissa & (1ul << shift) - 1) != 0 ? 1l : 0l);
  return sign != 0 ? -kept : kept;
}

float soft_fma(float a, float b, float c) {
  const uint sign = sign_of(a) ^ sign_of(b);
  if (!is_finite(a) || !is_finite(b)) return stand_in(a) * stand_in(b) + stand_in(c);
  if (!is_finite(c)) return c;
  if (is_zero(a) || is_zero(b)) return is_zero(c) ? uintBitsToFloat(sign & sign_of(c)) : c;
  const Parts x = parts_of(a), y = parts_of(b), z = parts_of(c);
  // Both terms get about 60 bits, so that any which are shifted out lie far below those that are kept.
  const int product_exponent = x.exponent + y.exponent - 13;
  const int addend_exponent = is_zero(c) ? product_exponent : z.exponent - 37;
  const int exponent = max(product_exponent, addend_exponent);
  const int64_t sum = aligned(sign, uint64_t(x.mantissa) * y.mantissa << 13, exponent - product_exponent) +
                      aligned(sign_of(c), uint64_t(z.mantissa) << 37, exponent - addend_exponent);
  return sum == 0 ? 0 : round_to_float(sum < 0 ? sign_bit : 0, uint64_t(abs(sum)), exponent);
}

// Vulkan lets this and the next be off by a few units, and no probe could show that they never are.
float divide(float a, float b) {
  if (!is_finite(a) || !is_finite(b) || is_zero(a) || is_zero(b)) return stand_in(a) / stand_in(b);
  const Parts x = parts_of(a), y = parts_of(b);
  uint quotient = 0;
  uint rest = x.mantissa;
  for (uint digit = 0; digit < 4; ++digit) {
    quotient = (quotient << 7) + (rest << 7) / y.mantissa;
    rest = (rest << 7) % y.mantissa;
  }
  return round_to_float(sign_of(a) ^ sign_of(b), 2 * quotient + min(rest, 1), x.exponent - y.exponent - 29);
}

float square_root(float a) {
  if (!is_finite(a) || is_zero(a) || sign_of(a) != 0) return sqrt(stand_in(a));
  const Parts x = parts_of(a);
  const int shift = 28 + (x.exponent & 1);
  const uint64_t square = uint64_t(x.mantissa) << shift;
  uint root = 0;
  for (uint bit = 1 << 26; bit > 0; bit >>= 1) {
    if (uint64_t(root | bit) * (root | bit) <= square) root |= bit;
  }
  return round_to_float(0, 2 * root + (uint64_t(root) * root < square ? 1 : 0), (x.exponent - shift) / 2 - 1);
}
