#include "engine/generate/draft/step_costs.h"

#include <algorithm>
#include <cmath>

#include "engine/io/file.h"

namespace bramble {
namespace {

// All are variances of a logarithm, so 0.01 is about 10% either way.
constexpr double unknown_level = 1e4;
constexpr double level_jump = 0.1;
constexpr double level_drift = 0.001;  // per step
constexpr double step_noise = 0.01;

constexpr double ratio_memory = 0.999;  // per step: what is not measured returns to the first guess

// Each further token adds an eighth, as with a dense model of 4 to 8 bits.
double first_ratio(size_t index) {
  return std::log1p(static_cast<double>(index) / 8);
}

// That slope may be far off, as with a mixture of experts, and kernels favour some sizes.
double first_covariance(size_t row, size_t column) {
  const double distance = std::abs(static_cast<double>(row) - static_cast<double>(column));
  return 0.25 * first_ratio(row) * first_ratio(column) + 0.02 * std::exp(-distance / 3);
}

}  // namespace

StepCosts::StepCosts(double fixed_seconds) : fixed_seconds_(fixed_seconds), mean_{}, covariance_{} {
  covariance_[0][0] = unknown_level;
  for (size_t row = 1; row < max_step_tokens; ++row) {
    mean_[row] = first_ratio(row);
    for (size_t column = 1; column < max_step_tokens; ++column) {
      covariance_[row][column] = first_covariance(row, column);
    }
  }
}

void StepCosts::record(size_t tokens, double seconds) {
  static const bool is_fixed = environment("BRAMBLE_FIXED_STEP_COSTS") == "1";
  if (is_fixed) seconds = fixed_seconds_ * std::exp(first_ratio(tokens - 1));
  if (tokens > max_step_tokens || seconds <= 0) return;
  is_measured_ = true;
  const auto level_plus_ratio = [&](const Vector& values) {
    return values[0] + (tokens > 1 ? values[tokens - 1] : 0);
  };
  Vector shared;  // each entry's covariance with this step's time
  std::ranges::transform(covariance_, shared.begin(), level_plus_ratio);
  const double variance = level_plus_ratio(shared) + step_noise;
  // A stall says little about the steps to come.
  const double limit = 2 * std::sqrt(variance);
  const double surprise = std::clamp(std::log(seconds) - level_plus_ratio(mean_), -limit, limit);
  for (size_t row = 0; row < max_step_tokens; ++row) {
    mean_[row] += shared[row] / variance * surprise;
    for (size_t column = 0; column < max_step_tokens; ++column) {
      covariance_[row][column] -= shared[row] * shared[column] / variance;
    }
  }
}

void StepCosts::age() {
  static const StepCosts first;
  covariance_[0][0] += level_drift;
  for (size_t row = 1; row < max_step_tokens; ++row) {
    mean_[row] = std::lerp(first.mean_[row], mean_[row], ratio_memory);
    covariance_[0][row] = covariance_[row][0] *= ratio_memory;
    for (size_t column = 1; column < max_step_tokens; ++column) {
      double& entry = covariance_[row][column];
      entry = std::lerp(first.covariance_[row][column], entry, ratio_memory * ratio_memory);
    }
  }
}

void StepCosts::doubt_level() {
  covariance_[0][0] += level_jump;
}

double StepCosts::seconds() const {
  return std::exp(mean_[0]);
}

double StepCosts::low_seconds() const {
  return seconds() * std::max(0.5, std::exp(-std::sqrt(covariance_[0][0]) / 2));
}

double StepCosts::relative(size_t tokens) const {
  return tokens == 1 ? 1 : std::exp(std::max(mean_[tokens - 1], 0.0));
}

}  // namespace bramble
