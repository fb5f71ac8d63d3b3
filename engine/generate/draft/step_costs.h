// What a step of each size costs on the machines at hand, learned from the steps as they are taken.
#pragma once

#include <array>
#include <cstddef>

#include "engine/model/evaluator.h"

namespace bramble {

// A Kalman filter over logarithms. A step's time is a level, which drifts with the context's depth and the
// machines' load, times a ratio for its size, which hardly does; the filter tells the two apart, and lets a
// size teach its neighbours. What goes unmeasured for long is doubted, so that it is tried again.
class StepCosts {
 public:
  // With BRAMBLE_FIXED_STEP_COSTS=1, a step of one token counts as `fixed_seconds` whatever it took, and a
  // larger one by the first guess at its ratio. The same tokens are then drafted on every machine.
  explicit StepCosts(double fixed_seconds = 1);

  void record(size_t tokens, double seconds);
  // Call it once for each step of the reply, measured or not.
  void age();
  // For when the level may have jumped, as between requests.
  void doubt_level();

  bool is_measured() const { return is_measured_; }
  // Of a step of one token.
  double seconds() const;
  // Less, by the doubt about it; at least half.
  double low_seconds() const;
  // What a step of 1 to max_step_tokens costs, in steps of one token.
  double relative(size_t tokens) const;

 private:
  using Vector = std::array<double, max_step_tokens>;  // the level, then the ratios for 2 tokens and more

  double fixed_seconds_;
  Vector mean_;
  std::array<Vector, max_step_tokens> covariance_;
  bool is_measured_ = false;
};

}  // namespace bramble
