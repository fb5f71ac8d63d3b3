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

// The mantissa is from 1 to 2^31, and its lowest bit is set if any lower one would be.
float round_to_float(uint sign, uint mantissa, int exponent) {
  const int top = findMSB(mantissa);
  mantissa <<= 30 - top;
  const int field = exponent + top + 127;
  const int shift = 7 + max(0, 1 - field);
  if (field >= 255) return uintBitsToFloat(sign | infinity_bits);
  if (shift > 31) return uintBitsToFloat(sign);
  const uint below_half = (1u << (shift - 1)) - 1;
  const uint kept = (mantissa + below_half + (mantissa >> shift & 1)) >> shift;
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
  if (sum == 0) return 0;
  const uint64_t size = uint64_t(abs(sum));
  const int excess = findMSB(uint(size >> 31)) + 1;
  return round_to_float(sum < 0 ? sign_bit : 0, uint(aligned(0, size, excess)), exponent + excess);
}

// Vulkan lets the device's division and square root be off by a few units, and no probe could show that they
// never are. So they only give estimates here. What is left of one fits 32 bits, and corrects it.

// `rest` is what `estimate` leaves, and is less than one unit of it in size.
uint with_sticky_bit(uint estimate, int rest) {
  return 2 * estimate + sign(rest);
}

float divide(float a, float b) {
  if (!is_finite(a) || !is_finite(b) || is_zero(a) || is_zero(b)) return stand_in(a) / stand_in(b);
  const Parts x = parts_of(a), y = parts_of(b);
  const float inverse = 1 / float(y.mantissa);
  uint quotient = uint(float(x.mantissa) * inverse * (1 << 25));
  quotient += int(round(int((x.mantissa << 25) - quotient * y.mantissa) * inverse));
  const int rest = int((x.mantissa << 25) - quotient * y.mantissa);
  return round_to_float(sign_of(a) ^ sign_of(b), with_sticky_bit(quotient, rest),
                        x.exponent - y.exponent - 26);
}

float square_root(float a) {
  if (!is_finite(a) || is_zero(a) || sign_of(a) != 0) return sqrt(stand_in(a));
  const Parts x = parts_of(a);
  const int shift = 26 - (x.exponent & 1);
  uint root = uint(sqrt(float(x.mantissa) * (1 << shift)));
  root += int(round(int((x.mantissa << shift) - root * root) / float(2 * root)));
  const int rest = int((x.mantissa << shift) - root * root);
  return round_to_float(0, with_sticky_bit(root, rest), (x.exponent - shift) / 2 - 1);
}
