// Every weight type, on every kernel set, at every tile size. The reference is a sum in doubles over
// dequantize's weights, which tests/e2e/formats/test_weight_types.py checks against the gguf package.
#include <doctest/doctest.h>

#include <cmath>

#include "engine/kernels/convert.h"
#include "engine/kernels/repack.h"
#include "tests/kernels/fixtures.h"

using namespace bramble;

namespace {

constexpr size_t max_tokens = 19;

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

// Blocks of bytes from `next_byte`, drawn again until their weights are of a sane size.
template <class NextByte>
std::vector<std::byte> file_rows(const WeightTypeInfo& info, size_t columns, NextByte next_byte) {
  std::vector<std::byte> file(file_bytes(info.type, strip_rows * columns));
  std::vector<float> values(info.block_weights);
  for (size_t offset = 0; offset < file.size(); offset += info.block_bytes) {
    do {
      std::generate_n(&file[offset], info.block_bytes, [&] { return static_cast<std::byte>(next_byte()); });
      dequantize(info.type, &file[offset], values);
    } while (!std::ranges::all_of(values, [](float value) { return std::abs(value) < 1e4F; }));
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
    product.check({1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, max_tokens}, 2e-6);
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
      const auto next_byte = [extreme, random = std::mt19937(3)]() mutable {
        return random() % 12 == 0 ? 0x1CU : extreme;
      };
      Product(info.type, columns, file_rows(info, columns, next_byte), inputs).check({1, 7, 13}, 1e-3);
    }
  }
}

TEST_CASE("repacked weights take at most 4% more than in the file") {
  for (const WeightTypeInfo& info : weight_types()) {
    CHECK(strip_bytes(info.type, 2048) * 100 <= file_bytes(info.type, strip_rows * 2048) * 104);
  }
}
