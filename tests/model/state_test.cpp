#include "engine/model/state/state.h"

#include <doctest/doctest.h>

#include "engine/model/state/kv_cache.h"

using namespace bramble;

namespace {

// Its checkpoint is as large as it was long.
class ForgetfulLayer final : public LayerState {
 public:
  void resume(size_t /*sequence*/, size_t /*source*/, size_t positions, const Pages* checkpoint) override {
    length = positions;
    restored = checkpoint != nullptr ? checkpoint->size() : 0;
  }
  Pages checkpoint(size_t /*sequence*/) const override { return Pages(length); }
  void accept(size_t /*sequence*/, size_t accepted) override { length = accepted; }
  void save(size_t /*sequence*/, const Pages* /*checkpoint*/, size_t /*head*/, Range /*positions*/,
            std::span<std::byte> /*out*/) const override {}
  void load(size_t /*sequence*/, size_t /*head*/, Range /*positions*/,
            std::span<const std::byte> /*saved*/) override {}

  size_t length = 0;
  size_t restored = 0;
};

void run_step(State& state, size_t sequence, size_t tokens) {
  state.begin_step({sequence, tokens});
  state.accept(tokens);
}

}  // namespace

TEST_CASE("a sequence resumes where its windows still reach, or else at its last checkpoint before that") {
  const ModelConfig config{.context = 1000, .batch_size = 100, .spare_positions = 1000};
  // A ring of 256 positions has overwritten what is needed to go back by more than 157.
  REQUIRE(KvCache::ring_positions(100, config.batch_size) == 256);
  ForgetfulLayer layer;
  State state(config, {{.heads = 1, .window = 100}}, {&layer}, 10);
  for (int i = 1; i <= 6; ++i) {
    run_step(state, 0, 100);
    if (i == 2 || i == 4) state.checkpoint(0);
  }
  CHECK(state.resume(0, 0, 443) == 443);
  CHECK(layer.restored == 0);
  CHECK(state.resume(0, 0, 442) == 400);
  CHECK(layer.restored == 400);
  run_step(state, 0, 10);
  state.drop_checkpoint(0, 400);
  CHECK(state.resume(1, 0, 399) == 200);
  CHECK(layer.restored == 200);
  run_step(state, 1, 10);
  CHECK(state.resume(1, 1, 199) == 0);
  CHECK(state.length(0) == 410);
}

TEST_CASE("a rank refuses orders that make no sense or would take more memory than was planned") {
  const ModelConfig config{.context = 64, .spare_positions = 32};
  State state(config, {}, {}, 0);
  state.begin_step({0, 64});
  CHECK_THROWS_AS(state.accept(65), std::invalid_argument);
  CHECK_THROWS_AS(state.accept(63), std::invalid_argument);  // it was no draft
  state.accept(64);
  CHECK_THROWS_AS(state.begin_step({0, 1}), std::invalid_argument);
  state.resume(1, 0, 32);
  CHECK_THROWS_AS(state.begin_step({1, 1}), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(0, 1, 33), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(max_sequences, 0, 0), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(0, max_sequences, 0), std::invalid_argument);
  CHECK_THROWS_AS(state.begin_step({max_sequences, 1}), std::invalid_argument);
  CHECK_THROWS_AS(state.checkpoint(max_sequences), std::invalid_argument);
  CHECK_THROWS_AS(state.drop_checkpoint(max_sequences, 1), std::invalid_argument);
  state.resume(0, 0, 32);
  CHECK(state.begin_step({1, 32}) == 32);
}

TEST_CASE("one checkpoint is reserved, and further ones take room") {
  const ModelConfig config{.context = 64};
  State state(config, {}, {}, 40);
  for (int i = 0; i < 2; ++i) {
    run_step(state, 0, 10);
    state.checkpoint(0);
  }
  run_step(state, 0, 4);
  CHECK_THROWS_AS(state.checkpoint(0), std::invalid_argument);
  CHECK_THROWS_AS(state.begin_step({0, 1}), std::invalid_argument);
  state.drop_checkpoint(0, 10);
  CHECK(state.begin_step({0, 40}) == 24);
}
