// Rotary position settings as model files state them, and the frequencies that follow from them.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/spec/hyperparameters.h"

namespace bramble {

enum class RopeScaling { none, linear, yarn };

struct RopeSettings {
  float base = 10000;
  std::vector<float> divisors;  // [head_size / 2] of the frequencies (Llama 3.1), or empty
  RopeScaling scaling = RopeScaling::none;
  float factor = 1;

  // YaRN only.
  size_t original_context = 0;
  float beta_fast = 32;
  float beta_slow = 1;
  float attention_factor = 1;  // multiplies yarn_magnitude(factor)
  bool truncate = true;        // the ramp starts and ends on whole dimensions
};

struct Llama3Scaling {
  double factor = 8;
  double low_frequency_factor = 1;
  double high_frequency_factor = 4;
  double original_context = 8192;
};

// These give the same bits on every machine, and throw std::invalid_argument for unusable settings.
std::vector<float> llama3_divisors(float base, size_t head_size, const Llama3Scaling& scaling);
double yarn_magnitude(double factor, double weight = 1);

// Sets rope_frequencies and rope_magnitude.
void apply_rope(const RopeSettings& rope, Hyperparameters& hyper);

}  // namespace bramble
