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
