#include "engine/model/plan.h"

#include <doctest/doctest.h>

#include "engine/model/cost.h"
#include "engine/model/weights.h"
#include "tests/model/llama_8b.h"

using namespace bramble;

TEST_CASE("slices cover every row once, for any ranks and shares") {
  for (size_t ranks = 1; ranks <= 20; ++ranks) {
    Shares shares(ranks);
    for (size_t rank = 0; rank < ranks; ++rank) shares[rank] = (rank * 7 + 3) % 5;
    for (const auto& [total, unit] : {std::pair<size_t, size_t>{9, 1}, {576, 64}, {1536, 32}, {1001, 32}}) {
      size_t covered = 0;
      for (const Slice& slice : make_plan(shares)) {
        const Range rows = slice.of(total, unit);
        REQUIRE(rows.begin == covered);
        if (rows.size() > 0) REQUIRE(rows.begin % unit == 0);
        covered = rows.end;
      }
      CHECK(covered == total);
    }
  }
}

TEST_CASE("a KV head is kept by every rank that has one of its query heads, and by no other") {
  const Plan two = make_plan({1, 1});
  CHECK(two[0].serving(3, 3) == Range{0, 2});
  CHECK(two[1].serving(3, 3) == Range{1, 3});
  const Plan three = make_plan({1, 1, 1});
  CHECK(three[1].serving(1, 2).size() == 0);
  CHECK(three[2].serving(1, 2) == Range{0, 1});
}

TEST_CASE("one of four ranks holds a quarter of the matrices and no embedding") {
  const ModelConfig config = llama_8b();
  // 8,030,261,248 parameters, less the embedding and 65 norms, at 18 bytes for 32.
  const size_t matrix_bytes = (8'030'261'248 - 128'256UL * 4096 - 65UL * 4096) / 32 * 18;
  for (const Slice& slice : make_plan(Shares(4, 1))) {
    CHECK(Weights::bytes_needed(config, slice) == matrix_bytes / 4);
    CHECK(state_bytes_per_position(config.spec, slice) == 128 * 1024 / 4);
  }
}

TEST_CASE("a config that would make a worker misread its weights is refused") {
  ModelConfig config = llama_8b();
  config.context = 64;
  config.batch_size = 8;
  CHECK_NOTHROW(validate(config));
  SUBCASE("unknown type") {
    config.types.back() = static_cast<WeightType>(133);
  }
  SUBCASE("missing types") {
    config.types.pop_back();
  }
  SUBCASE("huge batch") {
    config.batch_size = max_batch_size + 1;
  }
  SUBCASE("rows that cut a block") {
    config.spec.layers.back().feed_forward = MlpSpec{14336 + 32};
    config.types.back() = WeightType::q6_k;
  }
  CHECK_THROWS_AS(validate(config), std::invalid_argument);
}
