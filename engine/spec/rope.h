// Rotary position settings as model files state them, and the frequencies that follow from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

namespace bramble {

// Which two of the d turning elements of a head are a pair.
enum class RopePairs : uint32_t { adjacent /* 2i, 2i+1 */, halves /* i, i+d/2 */ };

enum class RopeScaling : uint32_t { none, linear, yarn };

// How GGUF marks a pair that does not turn.
constexpr float still_pair_divisor = 1e30F;

struct RopeSpec {
  size_t dimensions = 0;  // the first of each head, which turn; 0 in a layer without positions
  RopePairs pairs = RopePairs::halves;
  float base = 10000;
  std::vector<float> divisors;       // [dimensions / 2] of the frequencies, or empty
  std::vector<float> long_divisors;  // LongRoPE's, for a context beyond the original one
  RopeScaling scaling = RopeScaling::none;
  float factor = 1;
  float attention_factor = 1;  // multiplies sine and cosine, beside YaRN's own magnitude
  size_t original_context = 0;

  // YaRN only.
  float beta_fast = 32;
  float beta_slow = 1;
  bool truncate = true;  // the ramp starts and ends on whole dimensions

  auto fields() {
    return std::tie(dimensions, pairs, base, divisors, long_divisors, scaling, factor, attention_factor,
                    original_context, beta_fast, beta_slow, truncate);
  }
};

struct Llama3Scaling {
  double factor = 8;
  double low_frequency_factor = 1;
  double high_frequency_factor = 4;
  double original_context = 8192;
};

// All of these give the same bits on every machine, and throw std::invalid_argument for unusable settings.

void validate(const RopeSpec& rope);

// [dimensions / 2] radians per position.
std::vector<float> rope_frequencies(const RopeSpec& rope);
// Multiplies sine and cosine.
float rope_magnitude(const RopeSpec& rope);

std::vector<float> llama3_divisors(float base, size_t dimensions, const Llama3Scaling& scaling);
double yarn_magnitude(double factor, double weight = 1);
double longrope_magnitude(double factor, double original_context);

}  // namespace bramble
