#include "engine/model/thread_tuner.h"

#include <algorithm>
#include <utility>

#include "engine/kernels/multiples.h"

namespace bramble {
namespace {

// Idle cores are the likelier mistake and the dearer one, so they are tried soon.
constexpr size_t pause_with_idle_cores = 16;
constexpr size_t pause_on_all_cores = 256;
constexpr size_t longest_pause = 1024;
constexpr double clear_gain = 0.93;
constexpr double clear_loss = 1.1;

size_t first_pause(size_t threads, size_t most) {
  return threads < most ? pause_with_idle_cores : pause_on_all_cores;
}

size_t fewer_threads(size_t threads) {
  return threads - divide_up(threads, 4);
}

}  // namespace

ThreadTuner::ThreadTuner(size_t threads, size_t most)
    : threads_(threads),
      most_(most),
      candidate_(threads < most ? most : fewer_threads(threads)),
      pause_(first_pause(threads, most)),
      steps_to_trial_(pause_) {}

size_t ThreadTuner::begin_step(size_t kind) {
  const bool has_twin = std::exchange(last_kind_, kind) == kind && usual_seconds_ > 0;
  is_trying_ = has_twin && steps_to_trial_ == 0 && candidate_ > 0;
  return is_trying_ ? candidate_ : threads_;
}

void ThreadTuner::end_step(double seconds) {
  if (!is_trying_) {
    usual_seconds_ = seconds;
    steps_to_trial_ -= steps_to_trial_ > 0 ? 1 : 0;
    return;
  }
  ratios_[ratio_count_++] = seconds / std::exchange(usual_seconds_, 0);
  if (ratio_count_ == 2 && std::min(ratios_[0], ratios_[1]) > clear_loss) {
    end_trial(false);
  } else if (ratio_count_ == ratios_.size()) {
    std::ranges::sort(ratios_);
    // Between the two limits the count stays, so noise does not move it back and forth.
    end_trial(ratios_[ratios_.size() / 2] < (candidate_ > threads_ ? 1 : clear_gain));
  }
}

void ThreadTuner::end_trial(bool is_better) {
  if (is_better) threads_ = candidate_;
  pause_ = is_better ? first_pause(threads_, most_) : std::min(2 * pause_, longest_pause);
  steps_to_trial_ = pause_;
  ratio_count_ = 0;
  candidate_ = next_candidate();
}

// All threads, then ever fewer down to one step below the usual count, and round again.
size_t ThreadTuner::next_candidate() const {
  size_t next = candidate_ < threads_ ? most_ : fewer_threads(candidate_);
  if (next == threads_) next = fewer_threads(next);
  return next > 0 ? next : most_;
}

}  // namespace bramble
