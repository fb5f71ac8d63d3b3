#include "engine/model/kv_cache.h"

#include <doctest/doctest.h>

#include <cmath>

#include "tests/model/llama_8b.h"

using namespace bramble;

TEST_CASE("a NaN value reaches later tokens of its batch and no earlier one") {
  ModelConfig config = llama_8b();
  config.context = 32;
  KvCache cache(config, make_plan(config.hyper, {1, 7})[0]);
  std::vector<float> ones(config.hyper.head_size, 1), damaged = ones, first = ones, second = ones;
  damaged[40] = NAN;
  cache.store(0, 0, 0, ones.data(), ones.data());
  cache.store(0, 0, 1, ones.data(), damaged.data());

  const AttentionQuery queries[] = {{ones.data(), 1, first.data()}, {ones.data(), 2, second.data()}};
  scalar_kernels.attend(cache.head(0, 0), queries, 2);
  CHECK(first == ones);
  CHECK(std::isnan(second[40]));
}

TEST_CASE("a rank refuses orders that would take more memory than was planned") {
  ModelConfig config = llama_8b();
  config.context = 64;
  config.spare_positions = 32;
  KvCache cache(config, make_plan(config.hyper, {1, 7})[0]);
  cache.select(0, 64);
  cache.keep(1, 0, 32);
  CHECK_THROWS_AS(cache.select(1, 33), std::invalid_argument);
  CHECK_THROWS_AS(cache.keep(0, 1, 33), std::invalid_argument);
  CHECK_THROWS_AS(cache.keep(max_sequences, 0, 0), std::invalid_argument);
  CHECK_THROWS_AS(cache.keep(0, max_sequences, 0), std::invalid_argument);
  CHECK_THROWS_AS(cache.select(max_sequences, 1), std::invalid_argument);
  cache.keep(0, 0, 32);
  CHECK_NOTHROW(cache.select(1, 64));
}
