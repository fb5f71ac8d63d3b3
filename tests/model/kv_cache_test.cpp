#include "engine/model/state/kv_cache.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace bramble;

TEST_CASE("a NaN value reaches later tokens of its batch and no earlier one") {
  KvCache cache({.heads = 4, .kv_heads = 1, .head_size = 128}, Slice(), 32, 2);
  cache.open(0, 2);
  std::vector<float> ones(128, 1), damaged = ones, first = ones, second = ones;
  damaged[40] = NAN;
  cache.store(0, 0, 0, ones.data(), ones.data());
  cache.store(0, 0, 1, ones.data(), damaged.data());

  const AttentionQuery queries[] = {{ones.data(), 1, first.data()}, {ones.data(), 2, second.data()}};
  scalar_kernels.attend(cache.head(0, 0), queries, 2);
  CHECK(first == ones);
  CHECK(std::isnan(second[40]));
}
