#include "engine/model/calibration.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "engine/model/trial_product.h"

namespace bramble {
namespace {

constexpr size_t rounds = 5;
constexpr size_t prefill_tokens = 16;
// Per thread and trial; about half a millisecond on a Raspberry Pi 5.
constexpr size_t decode_trial_bytes = 2 << 20;
constexpr size_t prefill_trial_bytes = 256 << 10;
constexpr size_t read_trial_bytes = 512 << 20;

// From the most down: every count on a small machine, steps of a quarter on a large one.
std::vector<ThreadTrial> counts_to_try(const ThreadPool& pool) {
  std::vector<ThreadTrial> trials;
  for (size_t threads = pool.capacity(); threads > 0 && trials.size() < 5; threads -= divide_up(threads, 4)) {
    trials.push_back({threads, std::numeric_limits<double>::infinity()});
  }
  return trials;
}

// Counts take turns and each keeps its best time, since a disturbance only ever slows a trial down.
template <class Work>
std::vector<ThreadTrial> time_on_each_count(ThreadPool& pool, const Work& work) {
  std::vector<ThreadTrial> trials = counts_to_try(pool);
  for (size_t round = 0; round < rounds; ++round) {
    for (ThreadTrial& trial : trials) {
      pool.use(trial.threads);
      work();  // wakes the threads
      const auto start = std::chrono::steady_clock::now();
      work();
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      trial.seconds = std::min(trial.seconds, time.count());
    }
  }
  pool.use(pool.capacity());
  return trials;
}

// Goes round the strips of the typical matrices, so that no trial finds its own in a cache.
class WeightTrials {
 public:
  WeightTrials(const Weights& weights, const KernelSet& kernels)
      : matrices_(weights.typical_matrices()), product_(kernels, sample().columns, prefill_tokens) {}

  const Matrix& sample() const { return *matrices_[0]; }

  void run(ThreadPool& pool, size_t tokens, size_t bytes) {
    const size_t count = std::max(bytes / sample().strip_bytes, 4 * pool.capacity());
    pool.for_each(count, [&](size_t i) {
      const Matrix& matrix = *matrices_[(next_ + i) / sample().strips() % matrices_.size()];
      product_.run(matrix.type, matrix.strip((next_ + i) % matrix.strips()), tokens);
    });
    next_ += count;
  }

 private:
  const std::vector<const Matrix*>& matrices_;
  TrialProduct product_;
  size_t next_ = 0;
};

}  // namespace

size_t best_thread_count(std::span<const ThreadTrial> trials) {
  ThreadTrial best = trials.front();
  for (const ThreadTrial& trial : trials) {
    if (trial.seconds < 0.95 * best.seconds) best = trial;
  }
  return best.threads;
}

ThreadCounts measure_thread_counts(const Weights& weights, const KernelSet& kernels, ThreadPool& pool) {
  if (pool.capacity() == 1 || weights.typical_matrices().empty()) return {pool.capacity(), pool.capacity()};
  WeightTrials trials(weights, kernels);
  const auto best = [&](size_t tokens, size_t bytes) {
    return best_thread_count(
        time_on_each_count(pool, [&] { trials.run(pool, tokens, bytes * pool.capacity()); }));
  };
  return {best(prefill_tokens, prefill_trial_bytes), best(1, decode_trial_bytes)};
}

double measure_read_bandwidth(const Weights& weights, const KernelSet& kernels, ThreadPool& pool) {
  constexpr size_t piece = 1 << 20;
  const std::span<const std::byte> memory =
      weights.memory().first(std::min(weights.memory().size(), read_trial_bytes));
  double seconds = std::numeric_limits<double>::infinity();
  for (const size_t streams : {1, 2, 4}) {
    const auto read_all = [&] {
      pool.for_each(divide_up(memory.size(), piece), [&](size_t i) {
        kernels.read_memory(&memory[i * piece], std::min(piece, memory.size() - i * piece), streams);
      });
    };
    for (const ThreadTrial& trial : time_on_each_count(pool, read_all)) {
      seconds = std::min(seconds, trial.seconds);
    }
  }
  return memory.empty() ? 0 : static_cast<double>(memory.size()) / seconds;
}

}  // namespace bramble
