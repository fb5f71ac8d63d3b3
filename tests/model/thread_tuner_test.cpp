#include "engine/model/thread_tuner.h"

#include <doctest/doctest.h>

#include <random>

using namespace bramble;

namespace {

// Returns the mean time of a step, where one on N threads takes seconds[N - 1], give or take 5%.
double run_steps(ThreadTuner& tuner, const std::vector<double>& seconds, size_t steps) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> noise(0.95, 1.05);
  double total = 0;
  for (size_t step = 0; step < steps; ++step) {
    const size_t tokens = 1 + step / 3 % 2;
    const double time = seconds.at(tuner.begin_step(tokens) - 1);
    tuner.end_step(time * static_cast<double>(tokens) * noise(random));
    total += time;
  }
  return total / static_cast<double>(steps);
}

}  // namespace

TEST_CASE("too few threads are mended within a short reply") {
  ThreadTuner tuner(1, 4);
  run_steps(tuner, {4, 2, 1.4, 1}, 40);
  CHECK(tuner.threads() == 4);
}

TEST_CASE("threads follow the machine in both directions, and checking a right choice costs little") {
  ThreadTuner tuner(4, 4);
  const std::vector<double> memory_bound{1.5, 1, 1.15, 1.3};
  run_steps(tuner, memory_bound, 1000);
  CHECK(tuner.threads() == 2);
  CHECK(run_steps(tuner, memory_bound, 10000) < 1.003);
  run_steps(tuner, {4, 2, 1.4, 1}, 4000);
  CHECK(tuner.threads() == 4);
}

TEST_CASE("a number of threads that the user gave stays") {
  ThreadTuner tuner(2);
  CHECK(run_steps(tuner, {1, 5}, 3000) == 5);
}
