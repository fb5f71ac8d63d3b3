#include "engine/cluster/loading/held_weights.h"

#include <doctest/doctest.h>

#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

// Weights take no memory until they are stored.
struct HoldingNode {
  // Returns whether they had to be loaded.
  bool load(size_t slot, uint64_t model, uint64_t idle_room = UINT64_MAX) {
    held.prepare(slot, {model}, config, Slice(), idle_room);
    const bool is_new = !held.is_complete();
    held.mark_complete();
    return is_new;
  }

  const ModelConfig config = llama_8b();
  HeldWeights held;
};

}  // namespace

TEST_CASE("the model that was used longest ago gives way") {
  HoldingNode node;
  node.load(0, 10);
  const uint64_t size = node.held.bytes();
  CHECK(node.load(1, 11));
  CHECK_FALSE(node.load(0, 10));
  CHECK(node.load(2, 12, size));
  CHECK((node.held.holds(0) && !node.held.holds(1) && node.held.bytes() == 2 * size));
  CHECK_FALSE(node.load(0, 10, 0));
  CHECK(node.held.bytes() == size);
}

TEST_CASE("new weights replace those of their slot, whatever the room") {
  HoldingNode node;
  node.load(0, 10);
  const uint64_t size = node.held.bytes();
  CHECK(node.load(0, 11));
  CHECK(node.held.bytes() == size);
  CHECK_FALSE(node.load(3, 11));
  CHECK_FALSE(node.held.holds(0));
}

TEST_CASE("a guest takes its turn among the idle models") {
  HoldingNode node;
  node.load(0, 10);
  node.held.keep_guest(1, std::make_shared<int>(), 100);
  const std::weak_ptr<void> first = node.held.guest(1);
  node.held.keep_guest(2, std::make_shared<int>(), 100);
  node.held.guest(1);
  node.held.trim(199);
  CHECK((node.held.holds(0) && node.held.holds(1) && !node.held.holds(2)));
  node.held.trim(99);
  CHECK(first.expired());
}

TEST_CASE("a small model stays where a later, larger one has no room") {
  HeldWeights held;
  held.keep_guest(1, std::make_shared<int>(), 50);
  held.keep_guest(2, std::make_shared<int>(), 4000);
  held.trim(500);
  CHECK((held.holds(1) && !held.holds(2)));
}

TEST_CASE("memory that a guest has not touched needs room, but is not counted as held") {
  HeldWeights held;
  held.keep_guest(1, std::make_shared<int>(), 100, 900);
  held.keep_guest(2, std::make_shared<int>(), 100, 900);
  CHECK(held.bytes() == 200);
  CHECK((held.release_oldest() && held.holds(2)));
  held.trim(999);
  CHECK_FALSE(held.release_oldest());
}
