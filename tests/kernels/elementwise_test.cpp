#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "engine/kernels/portable_math.h"
#include "engine/kernels/self_check.h"
#include "tests/kernels/fixtures.h"

using namespace bramble;

namespace {

InputBlock quantized(const KernelSet& set, std::vector<float> values) {
  values.resize(block_size);
  InputBlock block{};
  set.quantize(values.data(), block);
  return block;
}

}  // namespace

TEST_CASE("quantising rounds ties to even, and defines zero and NaN blocks") {
  for (const KernelSet* set : tested_sets()) {
    INFO(std::string(set->name));
    std::vector<float> values{-254, 1, 3, 5, -1, -3, 252.8F};
    values.resize(block_size - 1);
    values.push_back(20);
    const InputBlock block = quantized(*set, values);
    CHECK(std::vector<int>(block.codes, block.codes + 7) == std::vector{-127, 0, 2, 2, 0, -2, 126});
    CHECK(block.scale == 2);
    CHECK(block.value_sum == 22);
    CHECK(block.bias == -88);
    CHECK(block.first_half_bias == -8);

    for (const float tiny : {0.0F, 1e-42F}) {
      CHECK(std::ranges::count(quantized(*set, {tiny}).codes, 0) == block_size);
    }
    CHECK(std::isnan(quantized(*set, {1, NAN, INFINITY}).scale));
  }
}

TEST_CASE("exp and SwiGLU are as accurate as floats allow") {
  std::vector<float> x(4096);
  for (size_t i = 0; i < x.size(); ++i) x[i] = -59.9F * static_cast<float>(i) / static_cast<float>(x.size());
  std::vector<float> terms(x.size());
  scalar_kernels.softmax_terms(x.data(), x.size(), 0, 1, terms.data());
  std::vector<float> gate = random_floats(x.size(), 8, 1);
  const std::vector<float> original = gate;
  scalar_kernels.apply_gate(Gating::silu, gate.data(), std::vector<float>(x.size(), 3).data(), x.size());
  double exp_error = 0;
  double swiglu_error = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    exp_error = std::max(exp_error, std::abs(terms[i] / std::exp(double{x[i]}) - 1));
    swiglu_error = std::max(swiglu_error,
                            std::abs(gate[i] * (1 + std::exp(-double{original[i]})) / original[i] / 3 - 1));
  }
  CHECK(exp_error < 2.4e-7);
  CHECK(swiglu_error < 5e-7);
}

TEST_CASE("the other gates and the soft cap follow their formulas, and pass on NaN") {
  std::vector<float> gates = random_floats(1024, 12, 2);
  const std::vector<float> values = random_floats(gates.size(), 9, 3);
  gates[0] = NAN;
  const auto check = [&](const std::vector<float>& found, double (*formula)(double, double)) {
    CHECK(std::isnan(found[0]));
    double error = 0;
    for (size_t i = 1; i < found.size(); ++i) {
      const double exact = formula(gates[i], values[i]);
      error = std::max(error, std::abs(found[i] - exact) / (1 + std::abs(exact)));
    }
    CHECK(error < 3e-6);
  };
  const auto gated = [&](Gating gating) {
    std::vector<float> found = gates;
    scalar_kernels.apply_gate(gating, found.data(), values.data(), found.size());
    return found;
  };
  check(gated(Gating::sigmoid), [](double g, double u) { return u / (1 + std::exp(-g)); });
  check(gated(Gating::gelu), [](double g, double u) {
    return 0.5 * g * (1 + std::tanh(std::sqrt(2 / M_PI) * (g + 0.044715 * g * g * g))) * u;
  });
  check(gated(Gating::clamped_silu), [](double g, double u) {
    g = std::min(g, 7.0);
    return g / (1 + std::exp(-1.702 * g)) * (std::clamp(u, -7.0, 7.0) + 1);
  });
  std::vector<float> capped = gates;
  scalar_kernels.soft_cap(capped.data(), capped.size(), 5);
  check(capped, [](double g, double /*u*/) { return 5 * std::tanh(g / 5); });
}

TEST_CASE("exp's tail is zero and its NaN stays") {
  for (const KernelSet* set : tested_sets()) {
    std::vector<float> x{0, -60.5F, -1e30F, -INFINITY, NAN};
    x.resize(32);
    set->softmax_terms(x.data(), x.size(), 0, 1, x.data());
    CHECK(std::vector(x.begin(), x.begin() + 4) == std::vector<float>{1, 0, 0, 0});
    CHECK(std::isnan(x[4]));
  }
}

TEST_CASE("elementwise kernels give the scalar set's bits at every magnitude") {
  const auto run = [](const KernelSet& set, float spread) {
    const std::vector<float> values = random_floats(1024, spread, 5);
    std::vector<float> results(1021);
    set.softmax_terms(values.data(), 1021, std::ranges::max(values), 0.7F, results.data());
    const auto next_copy = [&] { return &*results.insert(results.end(), values.begin(), values.end()); };
    for (const Gating gating : {Gating::silu, Gating::gelu, Gating::clamped_silu, Gating::sigmoid}) {
      set.apply_gate(gating, next_copy(), values.data(), values.size());
    }
    set.soft_cap(next_copy(), values.size(), 30);
    for (size_t i = 0; i < values.size(); i += block_size) {
      results.push_back(set.sum_of_squares(&values[i]));
      const InputBlock block = quantized(set, {&values[i], &values[i] + block_size});
      results.insert(results.end(), block.codes, block.codes + block_size);
      results.insert(results.end(), {block.scale, block.value_sum, static_cast<float>(block.bias),
                                     static_cast<float>(block.first_half_bias)});
    }
    return results;
  };
  for (const KernelSet* set : tested_sets()) {
    for (const float spread : {1e-39F, 1e-20F, 0.01F, 1.0F, 50.0F, 1e15F}) {
      INFO(std::string(set->name), " at ", spread);
      CHECK(same_bits(run(*set, spread), run(scalar_kernels, spread)));
    }
  }
}

TEST_CASE("a sum of squares counts each value once") {
  std::vector<float> values(block_size);
  std::iota(values.begin(), values.end(), 1.0F);
  CHECK(scalar_kernels.sum_of_squares(values.data()) == 11440);
}

TEST_CASE("sine, cosine and logarithm agree with libm") {
  double worst = 0;
  for (int i = 0; i < 2000; ++i) {
    const double x = std::pow(1.017, i) * 1e-7;
    const SineCosine turn = portable_sincos(x);
    worst = std::max({worst, std::abs(turn.sine - std::sin(x)), std::abs(turn.cosine - std::cos(x)),
                      std::abs(portable_log(x) - std::log(x))});
  }
  CHECK(worst < 1e-14);
  CHECK(portable_log(1) == 0);
}

TEST_CASE("the check at start passes every set and notices a wrong one") {
  for (const KernelSet* set : tested_sets()) CHECK(matches_scalar(*set));
  KernelSet wrong = scalar_kernels;
  wrong.sum_of_squares = [](const float* values) {
    return std::nextafter(scalar_kernels.sum_of_squares(values), 0.0F);
  };
  CHECK_FALSE(matches_scalar(wrong));
}

TEST_CASE("GELU follows erf, with the same bits in every set") {
  std::vector<float> x(4096);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i) / 200 - 10;
  x[0] = -1e30F;
  x[1] = 1e30F;
  std::vector<float> expected = x;
  scalar_kernels.gelu(expected.data(), x.size());
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = x[i] * std::erfc(-x[i] / std::sqrt(2.0)) / 2;
    worst = std::max(worst, std::abs(expected[i] - exact) / std::max(1.0, exact));
  }
  CHECK(worst < 3e-7);
  for (const KernelSet* set : tested_sets()) {
    INFO(std::string(set->name));
    const Guarded<float> values(x.size());
    std::ranges::copy(x, values.span.begin());
    set->gelu(values.span.data(), x.size());
    CHECK(same_bits(values.span, expected));
    values.span[0] = NAN;
    set->gelu(values.span.data(), block_size);
    CHECK(std::isnan(values.span[0]));
  }
}

TEST_CASE("LayerNorm is accurate far from zero too, with the same bits in every set") {
  constexpr size_t count = 96;
  std::vector<float> x = random_floats(count, 2, 1);
  for (float& value : x) value += 1000;
  const std::vector<float> weights = random_floats(count, 1, 2);
  const std::vector<float> biases = random_floats(count, 1, 3);
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
  double variance = 0;
  for (const float value : x) variance += (value - mean) * (value - mean) / count;
  std::vector<float> expected = x;
  scalar_kernels.layer_norm(expected.data(), count, weights.data(), biases.data(), 0.5F);
  for (size_t i = 0; i < count; ++i) {
    CHECK(std::abs(expected[i] - ((x[i] - mean) / std::sqrt(variance + 0.5) * weights[i] + biases[i])) <
          2e-4);
  }
  for (const KernelSet* set : tested_sets()) {
    INFO(std::string(set->name));
    const Guarded<float> values(count);
    std::ranges::copy(x, values.span.begin());
    set->layer_norm(values.span.data(), count, weights.data(), biases.data(), 0.5F);
    CHECK(same_bits(values.span, expected));
  }
}
