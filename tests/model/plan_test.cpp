#include "engine/model/plan.h"

#include <doctest/doctest.h>

#include "engine/model/cost.h"
#include "engine/model/weights.h"
#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

std::vector<Slice> slices_of(Shares shares) {
  return Partition(llama_8b().spec, {std::move(shares)}).slices;
}

}  // namespace

TEST_CASE("slices cover every row once, for any ranks and shares") {
  for (size_t ranks = 1; ranks <= 20; ++ranks) {
    Shares shares(ranks);
    for (size_t rank = 0; rank < ranks; ++rank) shares[rank] = (rank * 7 + 3) % 5;
    for (const auto& [total, unit] : {std::pair<size_t, size_t>{9, 1}, {576, 64}, {1536, 32}, {1001, 32}}) {
      size_t covered = 0;
      for (const Slice& slice : slices_of(shares)) {
        const Range rows = slice.of(total, unit);
        if (rows.size() == 0) continue;
        REQUIRE(rows.begin == covered);
        REQUIRE(rows.begin % unit == 0);
        covered = rows.end;
      }
      CHECK(covered == total);
    }
  }
}

TEST_CASE("a KV head is kept by every rank that has one of its query heads, and by no other") {
  const auto two = slices_of({1, 1});
  CHECK(two[0].serving(3, 3) == Range{0, 2});
  CHECK(two[1].serving(3, 3) == Range{1, 3});
  const auto three = slices_of({1, 1, 1});
  CHECK(three[1].serving(1, 2).size() == 0);
  CHECK(three[2].serving(1, 2) == Range{0, 1});
}

TEST_CASE("one of four ranks holds a quarter of the matrices and no embedding") {
  const ModelConfig config = llama_8b();
  // 8,030,261,248 parameters, less the embedding and 65 norms, at 18 bytes for 32.
  const size_t matrix_bytes = (8'030'261'248 - 128'256UL * 4096 - 65UL * 4096) / 32 * 18;
  for (const Slice& slice : slices_of(Shares(4, 1))) {
    CHECK(Weights::bytes_needed(config, slice) == matrix_bytes / 4);
    CHECK(state_bytes_per_position(config, slice) == 128 * 1024 / 4);
  }
}

TEST_CASE("fixed states take what the models' sizes say, and windows add nothing for a position") {
  const auto config_for = [](const char* shape) {
    ModelConfig config = config_of(synthetic_model(shape, WeightType::q4_0));
    config.batch_size = 256;
    return config;
  };
  const ModelConfig qwen = config_for("qwen3.5-2b");
  CHECK(fixed_state_bytes(qwen, Slice()) == 18 * (16 * 128 * 128 + 3 * 6144) * sizeof(float));
  CHECK(state_bytes_per_position(qwen, Slice()) == 6 * 2 * 2 * 256 * 2);
  // Of 15 layers with keys and values, 12 have a ring for a window of 512 and a batch.
  const ModelConfig gemma = config_for("gemma4-e2b");
  CHECK(fixed_state_bytes(gemma, Slice()) == 12 * 768 * 2 * 256 * 2);
  CHECK(state_bytes_per_position(gemma, Slice()) == 3 * 2 * 512 * 2);
  CHECK(layers_up_to_last_state(gemma.spec) == 15);
}

TEST_CASE("a config that would make a worker misread its weights is refused") {
  ModelConfig config = llama_8b();
  config.context = 64;
  config.batch_size = 8;
  CHECK_NOTHROW(validate(config));
  WeightType& last_down = config.types[31 * config.types.size() / 32 + static_cast<size_t>(Role::down)];
  SUBCASE("unknown type") {
    last_down = static_cast<WeightType>(133);
  }
  SUBCASE("missing types") {
    config.types.pop_back();
  }
  SUBCASE("huge batch") {
    config.batch_size = max_batch_size + 1;
  }
  SUBCASE("rows that cut a block") {
    config.spec.layers.back().feed_forward = MlpSpec{14336 + 32};
    last_down = WeightType::q6_k;
  }
  CHECK_THROWS_AS(validate(config), std::invalid_argument);
}

TEST_CASE("stages get layers by their shares, and between them hold every matrix once") {
  const ModelConfig config = llama_8b();
  const Partition partition(config.spec, {{1, 2, 0, 1, 4}, {7, 0, 3, 7, 3}});
  REQUIRE(partition.stages.size() == 3);
  CHECK(partition.layers_of(1) == Range{0, 8});
  CHECK(partition.layers_of(4) == Range{8, 24});
  CHECK(partition.layers_of(0) == Range{24, 32});
  CHECK(partition.stages[2].ranks == std::vector<size_t>{0, 3});
  CHECK_FALSE(partition.stage_of(2));
  size_t bytes = 0;
  for (const Slice& slice : partition.slices) bytes += Weights::bytes_needed(config, slice);
  CHECK(bytes == Weights::bytes_needed(config, Slice()));
}

TEST_CASE("layers that read another's keys and values stay in its stage") {
  // The last 20 of its 35 layers read those of layers 13 and 14.
  const ModelSpec spec = synthetic_model("gemma4-e2b", WeightType::q4_0).spec;
  const Partition partition(spec, {Shares(15, 1), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}});
  CHECK(partition.stages.back().layers == Range{13, 35});
}
