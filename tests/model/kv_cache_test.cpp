#include "engine/model/state/kv_cache.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace bramble;

TEST_CASE("a NaN value reaches later tokens of its batch and no earlier one") {
  AttentionSpec spec{.heads = 4, .kv_heads = 1, .head_size = 128};
  SUBCASE("f16") {}
  SUBCASE("q8") {
    spec.kv_type = KvType::q8;
  }
  KvCache cache(spec, Slice(), 32, 2);
  cache.open(0, 2);
  std::vector<float> ones(128, 1), damaged = ones, first = ones, second = ones;
  damaged[40] = NAN;
  cache.store(0, 0, 0, ones.data(), ones.data());
  cache.store(0, 0, 1, ones.data(), damaged.data());

  const AttentionQuery queries[] = {{ones.data(), 1, first.data()}, {ones.data(), 2, second.data()}};
  scalar_kernels.attend(cache.head(0, 0), queries, 2);
  CHECK(first[40] == doctest::Approx(1));
  CHECK(std::isnan(second[40]));
}

TEST_CASE("a q8 cache takes little more than half the memory") {
  for (const size_t head_size : {64, 128, 256}) {
    CHECK(KvFormat(KvType::q8, head_size).position_bytes() * 100 <= 4 * head_size * 54);
  }
}
