#include "engine/model/plan.h"

#include <doctest/doctest.h>

#include "engine/model/kv_cache.h"
#include "engine/model/weights.h"
#include "tests/model/llama_8b.h"

using namespace bramble;

TEST_CASE("shares cover every row once, for any ranks and portions") {
  const Hyperparameters hyper{
      .width = 576, .ffn_width = 1536, .heads = 9, .kv_heads = 3, .head_size = 64, .vocab_size = 1001};
  for (size_t ranks = 1; ranks <= 20; ++ranks) {
    Portions portions(ranks);
    for (size_t rank = 0; rank < ranks; ++rank) portions[rank] = (rank * 7 + 3) % 5;
    Share covered;
    for (const Share& share : make_plan(hyper, portions)) {
      for (const auto part : {&Share::heads, &Share::residual, &Share::hidden, &Share::vocabulary}) {
        REQUIRE((share.*part).begin == (covered.*part).end);
        if (part != &Share::heads && (share.*part).size() > 0) REQUIRE((share.*part).begin % 32 == 0);
      }
      covered = share;
    }
    CHECK(std::vector{covered.heads.end, covered.residual.end, covered.hidden.end, covered.vocabulary.end} ==
          std::vector<size_t>{9, 576, 1536, 1001});
  }
}

TEST_CASE("a KV head is kept by every rank that has one of its query heads, and by no other") {
  const Plan two = make_plan({.heads = 9, .kv_heads = 3}, {1, 1});
  CHECK(two[0].kv_heads == Range{0, 2});
  CHECK(two[1].kv_heads == Range{1, 3});
  const Plan three = make_plan({.heads = 2, .kv_heads = 1}, {1, 1, 1});
  CHECK(three[1].kv_heads.size() == 0);
  CHECK(three[2].kv_heads == Range{0, 1});
}

TEST_CASE("one of four ranks holds a quarter of the matrices and no embedding") {
  const ModelConfig config = llama_8b();
  // 8,030,261,248 parameters, less the embedding and 65 norms, at 18 bytes for 32.
  const size_t matrix_bytes = (8'030'261'248 - 128'256UL * 4096 - 65UL * 4096) / 32 * 18;
  for (const Share& share : make_plan(config.hyper, Portions(4, 1))) {
    CHECK(Weights::bytes_needed(config, share) == matrix_bytes / 4);
    CHECK(KvCache::bytes_per_position(config.hyper, share) == 128 * 1024 / 4);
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
    config.hyper.ffn_width += 32;
    config.types.back() = WeightType::q6_k;
  }
  CHECK_THROWS_AS(validate(config), std::invalid_argument);
}
