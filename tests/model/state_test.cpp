#include "engine/model/state/state.h"

#include <doctest/doctest.h>

using namespace bramble;

namespace {

// Like a recurrent layer, it can go back only to its checkpoints.
class CheckpointedLayer final : public LayerState {
 public:
  explicit CheckpointedLayer(size_t interval) : interval_(interval) {}

  size_t resumable(size_t /*source*/, size_t most) const override { return most / interval_ * interval_; }
  void resume(size_t /*sequence*/, size_t /*source*/, size_t positions) override { length = positions; }
  void accept(size_t /*sequence*/, size_t accepted) override { length = accepted; }
  Range heads_of(const Slice& /*slice*/) const override { return {}; }
  size_t saved_bytes(Range /*positions*/) const override { return 0; }
  void save(size_t /*sequence*/, size_t /*head*/, Range /*positions*/,
            std::span<std::byte> /*out*/) const override {}
  void load(size_t /*sequence*/, size_t /*head*/, Range /*positions*/,
            std::span<const std::byte> /*saved*/) override {}

  size_t length = 0;

 private:
  size_t interval_;
};

}  // namespace

TEST_CASE("a sequence resumes at the last position that every layer can go back to") {
  const ModelConfig config{.context = 64};
  CheckpointedLayer fours(4), sixes(6);
  State state(config, {&fours, &sixes});
  state.begin_step(0, 30);
  state.accept(23);
  CHECK(fours.length == 23);
  CHECK(state.resume(1, 0, 23) == 12);
  CHECK(std::vector{fours.length, sixes.length, state.length(0), state.length(1)} ==
        std::vector<size_t>{12, 12, 23, 12});
  CHECK(state.begin_step(1, 2) == 12);
}

TEST_CASE("a rank refuses orders that make no sense or would take more memory than was planned") {
  const ModelConfig config{.context = 64, .spare_positions = 32};
  State state(config, {});
  state.begin_step(0, 64);
  CHECK_THROWS_AS(state.accept(65), std::invalid_argument);
  state.accept(64);
  CHECK_THROWS_AS(state.begin_step(0, 1), std::invalid_argument);
  state.resume(1, 0, 32);
  CHECK_THROWS_AS(state.begin_step(1, 1), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(0, 1, 33), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(max_sequences, 0, 0), std::invalid_argument);
  CHECK_THROWS_AS(state.resume(0, max_sequences, 0), std::invalid_argument);
  CHECK_THROWS_AS(state.begin_step(max_sequences, 1), std::invalid_argument);
  state.resume(0, 0, 32);
  CHECK(state.begin_step(1, 32) == 32);
}
