#include <doctest/doctest.h>

#include <cmath>
#include <tuple>

#include "engine/kernels/half.h"
#include "tests/kernels/fixtures.h"

using namespace bramble;

namespace {

// A cache whose unused positions hold NaN, as stale ones may.
struct Head {
  Head(size_t head_size, size_t positions)
      : size(head_size),
        capacity(positions),
        keys((positions + 31) / 32 * 32 * size),
        values((size + 31) / 32 * 32 * positions) {
    std::ranges::fill(keys.span, to_f16(NAN));
    const std::vector<float> random = random_floats(2 * positions * size, 1, 7);
    for (size_t i = 0; i < positions * size; ++i) {
      key(i / size, i % size) = to_f16(random[2 * i]);
      value(i / size, i % size) = to_f16(random[2 * i + 1]);
    }
  }

  uint16_t& key(size_t position, size_t i) const {
    return keys.span[(position / 32 * size + i) * 32 + position % 32];
  }
  uint16_t& value(size_t position, size_t i) const {
    return values.span[(i / 32 * capacity + position) * 32 + i % 32];
  }

  size_t first_seen(size_t positions) const { return positions - std::min(positions, window); }

  // Query i sees first_positions + i positions; `together` of them go into each call.
  std::vector<float> attend(const KernelSet& set, const std::vector<float>& inputs, size_t first_positions,
                            size_t together) const {
    std::vector<float> out(inputs.size());
    std::vector<AttentionQuery> queries;
    for (size_t i = 0; i < inputs.size(); i += size) {
      queries.push_back(
          {&inputs[i], first_positions + i / size, &out[i], first_seen(first_positions + i / size), sink});
    }
    for (size_t i = 0; i < queries.size(); i += together) {
      set.attend({keys.span.data(), values.span.data(), size, capacity}, &queries[i],
                 std::min(together, queries.size() - i));
    }
    return out;
  }

  std::vector<double> reference(const float* query, size_t positions) const {
    std::vector<double> out(size);
    double sum = std::exp(sink);
    for (size_t position = first_seen(positions); position < positions; ++position) {
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += double{query[i]} * from_f16(key(position, i));
      sum += std::exp(score);
      for (size_t i = 0; i < size; ++i) out[i] += std::exp(score) * from_f16(value(position, i));
    }
    for (double& element : out) element /= sum;
    return out;
  }

  size_t size;
  size_t capacity;
  size_t window = SIZE_MAX;
  float sink = -INFINITY;
  Guarded<uint16_t> keys;
  Guarded<uint16_t> values;
};

}  // namespace

TEST_CASE("attention matches a plain softmax, and no set or grouping of queries changes a bit") {
  constexpr size_t count = max_attention_queries;
  // From the first position, across a segment's end, and over three segments. Then with windows, which start
  // on both sides of a segment's end, or which some queries do not share at all.
  for (const auto& [size, first, window] : {std::tuple<size_t, size_t, size_t>{512, 1, 0},
                                            {64, 250, 0},
                                            {20, 590, 0},
                                            {64, 550, 300},
                                            {32, 250, 5}}) {
    Head head(size, first + count - 1);
    if (window > 0) {
      head.window = window;
      head.sink = 1.5F;
    }
    const std::vector<float> queries = random_floats(count * size, 0.5F, 8);
    const std::vector<float> expected = head.attend(scalar_kernels, queries, first, 1);
    size_t close = 0;
    for (size_t q = 0; q < count; ++q) {
      const std::vector<double> exact = head.reference(&queries[q * size], first + q);
      for (size_t i = 0; i < size; ++i) close += std::abs(expected[q * size + i] - exact[i]) < 2e-5 ? 1 : 0;
    }
    CHECK(close == expected.size());
    for (const KernelSet* set : tested_sets()) {
      for (const size_t together : {1, 3, 7, 16}) {
        INFO(std::string(set->name), " with ", together, " queries at ", size_t{head.size});
        CHECK(same_bits(head.attend(*set, queries, first, together), expected));
      }
    }
  }
}
