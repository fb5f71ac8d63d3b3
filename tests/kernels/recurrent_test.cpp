#include <doctest/doctest.h>

#include <cmath>

#include "tests/kernels/fixtures.h"

using namespace bramble;

TEST_CASE("the delta rule follows its formula, and no set or batching changes a bit") {
  constexpr size_t size = 64;
  constexpr size_t count = 21;
  const std::vector<float> vectors = random_floats(2 * count * size, 0.15F, 1);
  const std::vector<float> values = random_floats(count * strip_rows, 1, 2);
  std::vector<DeltaToken> tokens(count);
  for (size_t t = 0; t < count; ++t) {
    const auto step = static_cast<float>(t);
    tokens[t] = {&vectors[2 * t * size], &vectors[(2 * t + 1) * size], 1 - step / 40, 0.2F + step / 30};
  }
  const auto run = [&](const KernelSet& set, size_t batch) {
    const Guarded<float> state(size * strip_rows);
    std::vector<float> outputs = values;
    for (size_t t = 0; t < count; t += batch) {
      set.delta_rule(state.span.data(), size, &tokens[t], std::min(batch, count - t),
                     &outputs[t * strip_rows]);
    }
    return outputs;
  };

  const std::vector<float> expected = run(scalar_kernels, 1);
  double error = 0;
  for (size_t column = 0; column < strip_rows; ++column) {
    double state[size] = {};
    for (size_t t = 0; t < count; ++t) {
      double recalled = 0;
      double output = 0;
      for (size_t i = 0; i < size; ++i) recalled += (state[i] *= tokens[t].decay) * tokens[t].key[i];
      const double change = tokens[t].rate * (values[t * strip_rows + column] - recalled);
      for (size_t i = 0; i < size; ++i) {
        output += (state[i] += tokens[t].key[i] * change) * tokens[t].query[i];
      }
      error = std::max(error, std::abs(expected[t * strip_rows + column] - output));
    }
  }
  CHECK(error < 2e-6);
  for (const KernelSet* set : tested_sets()) {
    for (const size_t batch : {1, 4, 21}) CHECK(same_bits(run(*set, batch), expected));
  }
}

TEST_CASE("a convolution weights the oldest input by its first tap, with the same bits in every set") {
  constexpr size_t taps = 4;
  constexpr size_t count = 5;
  const std::vector<float> weights = random_floats(taps * strip_rows, 1, 3);
  const std::vector<float> inputs = random_floats((count + taps - 1) * strip_rows, 1, 4);
  std::vector<float> expected(count * strip_rows);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t tap = 0; tap < taps; ++tap) {
      expected[i] =
          std::fma(weights[tap * strip_rows + i % strip_rows], inputs[tap * strip_rows + i], expected[i]);
    }
  }
  for (const KernelSet* set : tested_sets()) {
    std::vector<float> found(expected.size());
    set->convolve(weights.data(), taps, inputs.data(), count, found.data());
    CHECK(same_bits(found, expected));
  }
}
