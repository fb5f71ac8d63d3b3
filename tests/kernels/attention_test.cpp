#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <tuple>

#include "engine/kernels/half.h"
#include "tests/kernels/fixtures.h"

using namespace bramble;

namespace {

// A cache of random numbers, laid out as kv_head.h says. Its unused keys are NaN, as stale ones may be.
struct Head {
  Head(KvType kv_type, size_t head_size, size_t positions)
      : type(kv_type),
        size(head_size),
        blocks((size + 31) / 32),
        capacity((positions + 31) / 32 * 32),
        keys(capacity * (type == KvType::q8 ? 34 * blocks : 2 * size)),
        values(capacity * blocks * (type == KvType::q8 ? 32 : 64)),
        value_scales(capacity),
        plain_keys(random_floats(positions * size, 1, 7)),
        plain_values(random_floats(positions * size, 1, 9)) {
    for (size_t i = 0; i < keys.span.size(); i += 2) put_half(keys.span[i], NAN);
    for (size_t i = 0; i < positions * size; ++i) {
      type == KvType::q8 ? place_bytes(i / size, i % size) : place_halves(i / size, i % size);
    }
  }

  static float put_half(std::byte& place, float value) {
    const uint16_t half = to_f16(value);
    std::memcpy(&place, &half, sizeof half);
    return from_f16(half);
  }
  static float put_byte(std::byte& place, float value, float scale) {
    const float code = std::clamp(std::round(value / scale), -127.0F, 127.0F);
    place = static_cast<std::byte>(static_cast<int8_t>(code));
    return code * scale;
  }

  // These two leave the plain numbers as the cache holds them.
  void place_halves(size_t position, size_t i) {
    float& key = plain_keys[position * size + i];
    float& value = plain_values[position * size + i];
    key = put_half(keys.span[2 * ((position / 32 * size + i) * 32 + position % 32)], key);
    value = put_half(values.span[2 * ((i / 32 * capacity + position) * 32 + i % 32)], value);
  }
  void place_bytes(size_t position, size_t i) {
    float& key = plain_keys[position * size + i];
    float& value = plain_values[position * size + i];
    std::byte* block = &keys.span[(position / 16 * blocks + i / 32) * 34 * 16];
    const float key_scale =
        put_half(block[position % 16 * 2], 0.03F + 0.01F * static_cast<float>((position + i / 32) % 3));
    key = put_byte(block[32 + i % 32 / 4 * 64 + position % 16 * 4 + i % 4], key, key_scale);
    value_scales.span[position] = 0.02F + 0.01F * static_cast<float>(position % 5);
    value = put_byte(values.span[(i / 32 * capacity + position / 4 * 4) * 32 + i % 32 * 4 + position % 4],
                     value, value_scales.span[position]);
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
      set.attend({keys.span.data(), values.span.data(), size, capacity, type, value_scales.span.data()},
                 &queries[i], std::min(together, queries.size() - i));
    }
    return out;
  }

  std::vector<double> reference(const float* query, size_t positions) const {
    std::vector<double> out(size);
    double sum = std::exp(sink);
    for (size_t position = first_seen(positions); position < positions; ++position) {
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += double{query[i]} * plain_keys[position * size + i];
      sum += std::exp(score);
      for (size_t i = 0; i < size; ++i) out[i] += std::exp(score) * plain_values[position * size + i];
    }
    for (double& element : out) element /= sum;
    return out;
  }

  KvType type;
  size_t size;
  size_t blocks;
  size_t capacity;
  size_t window = SIZE_MAX;
  float sink = -INFINITY;
  Guarded<std::byte> keys, values;
  Guarded<float> value_scales;
  std::vector<float> plain_keys, plain_values;  // [position][size]
};

// Whole multiples of a step, with 127 of them in each block, so that quantising loses nothing.
std::vector<float> exact_queries(size_t count, size_t size) {
  std::vector<float> queries = random_floats(count * size, 40, 8);
  for (size_t i = 0; i < queries.size(); ++i) {
    queries[i] = (i % size % 32 == 0 ? 127 : std::clamp(std::round(queries[i]), -127.0F, 127.0F)) / 128;
  }
  return queries;
}

}  // namespace

TEST_CASE("attention matches a plain softmax, and no set or grouping of queries changes a bit") {
  constexpr size_t count = max_attention_queries;
  KvType type = KvType::f16;
  SUBCASE("f16") {}
  SUBCASE("q8") {
    type = KvType::q8;
  }
  // With q8, the softmax's terms are rounded to seven bits, so each is off by up to 1/254 of its block's
  // largest.
  const double tolerance = type == KvType::q8 ? 0.05 : 2e-5;
  // From the first position, across a segment's end, and over three segments. Then with windows, which start
  // on both sides of a segment's end, or which some queries do not share at all.
  for (const auto& [size, first, window] : {std::tuple<size_t, size_t, size_t>{512, 1, 0},
                                            {64, 250, 0},
                                            {20, 590, 0},
                                            {64, 550, 300},
                                            {32, 250, 5}}) {
    Head head(type, size, first + count - 1);
    if (window > 0) {
      head.window = window;
      head.sink = 1.5F;
    }
    const std::vector<float> queries = exact_queries(count, size);
    const std::vector<float> expected = head.attend(scalar_kernels, queries, first, 1);
    size_t close = 0;
    for (size_t q = 0; q < count; ++q) {
      const std::vector<double> exact = head.reference(&queries[q * size], first + q);
      for (size_t i = 0; i < size; ++i) {
        close += std::abs(expected[q * size + i] - exact[i]) < tolerance ? 1 : 0;
      }
    }
    CHECK(close == expected.size());
    for (const KernelSet* set : tested_sets()) {
      for (const size_t together : std::initializer_list<size_t>{1, 3, 7, 16, count}) {
        INFO(std::string(set->name), " with ", together, " queries at ", size_t{head.size});
        CHECK(same_bits(head.attend(*set, queries, first, together), expected));
      }
    }
  }
}
