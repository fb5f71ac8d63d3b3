// Every weight type, on every kernel set, at every tile size. The reference is a sum in doubles over
// dequantize's weights, which tests/e2e/formats/test_weight_types.py checks against the gguf package.
#include <doctest/doctest.h>

#include <cmath>
#include <map>

#include "engine/kernels/convert.h"
#include "engine/kernels/repack.h"
#include "tests/kernels/fixtures.h"

using namespace bramble;

namespace {

constexpr size_t max_tokens = 29;

struct Product {
  Product(WeightType weight_type, size_t column_count, const std::vector<std::byte>& file,
          std::vector<float> values)
      : type(weight_type),
        columns(column_count),
        inputs(std::move(values)),
        weights(strip_rows * columns),
        strip(strip_bytes(type, columns)),
        blocks(inputs.size() / block_size) {
    dequantize(type, file.data(), weights);
    repack(type, file.data(), strip_rows, columns, strip.span.data());
    if (!is_quantized(type)) return;
    for (size_t i = 0; i < blocks.span.size(); ++i) {
      scalar_kernels.quantize(&inputs[i * block_size], blocks.span[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const InputBlock& block = blocks.span[i / block_size];
      inputs[i] = block.scale * static_cast<float>(block.codes[i % block_size]);
    }
  }

  std::vector<float> run(const KernelSet& set, size_t tokens) const {
    std::vector<const float*> float_rows;
    std::vector<const InputBlock*> block_rows;
    for (size_t t = 0; t < tokens; ++t) {
      float_rows.push_back(&inputs[t * columns]);
      block_rows.push_back(blocks.span.data() + t * columns / block_size);
    }
    const Guarded<float> out(tokens * strip_rows);
    if (is_quantized(type)) {
      set.multiply_quantized(type, strip.span.data(), columns, block_rows.data(), tokens, out.span.data());
    } else {
      set.multiply_floats(type, strip.span.data(), columns, float_rows.data(), tokens, out.span.data());
    }
    return {out.span.begin(), out.span.end()};
  }

  // Relative to the size of the terms, since a sum may cancel.
  double worst_error(std::span<const float> results) const {
    double worst = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      double sum = 0;
      double magnitude = 1e-30;
      for (size_t c = 0; c < columns; ++c) {
        const double term =
            double{weights[i % strip_rows * columns + c]} * inputs[i / strip_rows * columns + c];
        sum += term;
        magnitude += std::abs(term);
      }
      if (!std::isfinite(results[i])) return INFINITY;
      worst = std::max(worst, std::abs(results[i] - sum) / magnitude);
    }
    return worst;
  }

  void check(std::initializer_list<size_t> token_counts, double tolerance) const {
    const std::vector<float> expected = run(scalar_kernels, inputs.size() / columns);
    CHECK(worst_error(expected) < tolerance);
    for (const KernelSet* set : tested_sets()) {
      for (const size_t tokens : token_counts) {
        INFO(std::string(set->name), " with ", tokens, " tokens");
        CHECK(same_bits(run(*set, tokens), std::span(expected).first(tokens * strip_rows)));
      }
    }
  }

  WeightType type;
  size_t columns;
  std::vector<float> inputs;
  std::vector<float> weights;
  Guarded<std::byte> strip;
  Guarded<InputBlock> blocks;
};

bool is_sane(float weight) {
  return weight == 0 || (std::abs(weight) > 1e-9F && std::abs(weight) < 1e4F);
}

// Blocks of bytes from `next_byte`, drawn again until their weights are of a sane size.
template <class NextByte>
std::vector<std::byte> file_rows(const WeightTypeInfo& info, size_t columns, NextByte next_byte) {
  std::vector<std::byte> file(file_bytes(info.type, strip_rows * columns));
  std::vector<float> values(info.block_weights);
  for (size_t offset = 0; offset < file.size(); offset += info.block_bytes) {
    do {
      std::generate_n(&file[offset], info.block_bytes, [&] { return static_cast<std::byte>(next_byte()); });
      dequantize(info.type, &file[offset], values);
    } while (!std::ranges::all_of(values, is_sane));
  }
  return file;
}

}  // namespace

TEST_CASE("products match a sum in doubles, and every set and batch gives the scalar set's bits") {
  for (const WeightTypeInfo& info : weight_types()) {
    INFO(std::string(info.name));
    // More columns than a batch unpacks at a time, and no multiple of that.
    const size_t columns = info.block_weights == 1 ? 77 : info.block_weights == 32 ? 608 : 768;
    const Product product(info.type, columns, file_rows(info, columns, std::mt19937(1)),
                          random_floats(max_tokens * columns, 1, 2));
    product.check({1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 19, 24, max_tokens}, 2e-6);
  }
}

TEST_CASE("the largest codes times the largest inputs do not overflow") {
  constexpr size_t columns = 256;
  std::vector<float> inputs(13 * columns, 1);
  std::fill_n(inputs.begin(), columns, -1);
  for (const WeightTypeInfo& info : weight_types()) {
    if (!is_quantized(info.type)) continue;
    for (const unsigned extreme : {0xFFU, 0x80U, 0x7FU, 0x00U}) {
      INFO(std::string(info.name), " of mostly ", extreme);
      // The few other bytes make some blocks' scales usable.
      const auto next_byte = [extreme, usable = info.type == WeightType::mxfp4 ? 0x7CU : 0x1CU,
                              random = std::mt19937(3)]() mutable {
        return random() % 12 == 0 ? usable : extreme;
      };
      Product(info.type, columns, file_rows(info, columns, next_byte), inputs).check({1, 7, 13}, 1e-3);
    }
  }
}

TEST_CASE("every MXFP4 scale is exact, though f16 holds few of them") {
  for (int first = -128; first < 128; first += strip_rows) {
    // Each row is one block whose first weight is its scale, and the input is one there and zero elsewhere.
    std::vector<std::byte> file;
    std::vector<float> expected;
    for (int exponent = first; expected.size() < strip_rows; ++exponent) {
      file.insert(file.end(), {static_cast<std::byte>(exponent + 128), std::byte{1}});
      file.resize(file.size() + 15);
      expected.push_back(std::ldexp(1.0F, exponent));
    }
    Product product(WeightType::mxfp4, block_size, file, std::vector<float>(max_tokens * block_size));
    for (InputBlock& block : product.blocks.span) block = {.codes = {1}, .scale = 1};
    scalar_kernels.complete(product.blocks.span.data(), product.blocks.span.size());
    for (const KernelSet* set : tested_sets()) {
      for (const size_t tokens : {size_t{1}, max_tokens}) {
        INFO(std::string(set->name), " with ", tokens, " tokens, from 2^", first);
        CHECK(same_bits(std::span<const float>(product.run(*set, tokens)).first(strip_rows), expected));
      }
    }
  }
}

TEST_CASE("repacked weights take no more memory than docs/models.md says") {
  using enum WeightType;
  const std::map<WeightType, size_t> percent_more = {{iq3_s, 26},   {iq3_xxs, 41}, {iq2_s, 30},  {iq2_xs, 44},
                                                     {iq2_xxs, 61}, {iq1_m, 90},   {iq1_s, 112}, {mxfp4, 0}};
  for (const WeightTypeInfo& info : weight_types()) {
    INFO(std::string(info.name));
    const size_t percent = 100 + (percent_more.contains(info.type) ? percent_more.at(info.type) : 4);
    CHECK(strip_bytes(info.type, 2048) * 100 <= file_bytes(info.type, strip_rows * 2048) * percent);
  }
}
