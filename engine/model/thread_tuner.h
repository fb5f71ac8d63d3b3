// Checks a choice of threads in real work, since it was made in a moment and the machine's load changes.
#pragma once

#include <array>
#include <cstddef>

namespace bramble {

// Now and then it runs a few steps on another count, each right after a like step on the usual one.
class ThreadTuner {
 public:
  // This one never changes.
  explicit ThreadTuner(size_t threads) : ThreadTuner(threads, threads) { candidate_ = 0; }
  ThreadTuner(size_t threads, size_t most);

  size_t threads() const { return threads_; }

  // The threads for the next step. Steps of one `kind` are the same work.
  size_t begin_step(size_t kind);
  void end_step(double seconds);

 private:
  void end_trial(bool is_better);
  size_t next_candidate() const;

  size_t threads_;
  size_t most_;
  size_t candidate_;  // 0 if there is none
  size_t pause_;      // steps between trials
  size_t steps_to_trial_;
  size_t last_kind_ = 0;
  double usual_seconds_ = 0;  // of the last step; 0 if that tried the candidate
  bool is_trying_ = false;
  std::array<double, 5> ratios_{};  // of the candidate's time to the usual one
  size_t ratio_count_ = 0;
};

}  // namespace bramble
