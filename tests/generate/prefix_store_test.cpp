#include "engine/generate/prefix_store.h"

#include <numeric>
#include <random>

#include "engine/generate/prefix_cache.h"
#include "engine/store/memory_store.h"
#include "tests/generate/scripted_model.h"

namespace bramble {
namespace {

Tokens counting(Token first, size_t count) {
  Tokens tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return tokens;
}

struct StoreFixture {
  StoreFixture() {
    model.batch = 96;
    model.positions = model.spare_positions = model.idle_positions = 8192;
    model.copy_bytes = 1 << 24;
    disk.limit(1 << 24);
  }

  // Returns how many tokens of the prompt were not computed.
  size_t ask(const Tokens& prompt, const std::string& salt = "") {
    cache.open(prompt, prompt.size() - 1, salt);
    const size_t cached = cache.size();
    while (cache.size() < prompt.size()) {
      const size_t count = std::min(cache.batch_size(), prompt.size() - cache.size());
      cache.evaluate(std::span(prompt).subspan(cache.size(), count), 0, 0);
    }
    REQUIRE(model.cache() == prompt);
    return cached;
  }

  void restart() {
    cache.save(SaveReason::idle, [] { return true; });
    model.lose_state();
    cache.forget();
  }

  ScriptedModel model;
  MemoryStore disk;
  PrefixCache cache{model, {.disk = &disk}};
};

TEST_CASE_FIXTURE(StoreFixture, "whole chunks of a prompt outlast the nodes' state, and are written once") {
  CHECK(ask(counting(0, 1000)) == 0);
  restart();
  CHECK(ask(counting(0, 1100)) == 960);
  restart();
  CHECK(model.saved_positions == 1088);
  CHECK(ask(counting(0, 128)) == 64);
}

TEST_CASE_FIXTURE(StoreFixture, "another salt, model or first token finds nothing") {
  Tokens prompt = counting(0, 200);
  ask(prompt, "a");
  restart();
  CHECK(ask(prompt, "b") == 0);
  restart();
  model.id = "another";
  CHECK(ask(prompt, "a") == 0);
  restart();
  CHECK(ask(prompt, "a") == 192);
  prompt[0] = 7;
  CHECK(ask(prompt, "a") == 0);
}

TEST_CASE_FIXTURE(StoreFixture, "a full store keeps the latest text, and the start of the one before") {
  disk.limit(5 * (4096 + 65 * sizeof(Token)));
  ask(counting(0, 257));
  restart();
  ask(counting(1000, 193));
  restart();
  disk.limit(1 << 24);
  CHECK(ask(counting(1000, 193)) == 192);
  CHECK(ask(counting(0, 257)) == 128);
}

TEST_CASE_FIXTURE(StoreFixture,
                  "a fixed state goes on from a checkpoint, and short turns do not each write one") {
  model.checkpoint_positions = 100;
  ask(counting(0, 1000));
  restart();
  const uint64_t bytes = disk.bytes();
  CHECK(ask(counting(0, 1050)) == 992);
  restart();
  CHECK(disk.bytes() == bytes);
  CHECK(ask(counting(0, 900)) == 0);
}

TEST_CASE_FIXTURE(StoreFixture,
                  "a last save starts with the latest text, and brings back what has given way") {
  ask(counting(0, 129));
  ask(counting(1000, 129));
  cache.save(SaveReason::idle, [] { return true; });
  disk.limit(0);
  disk.limit(1 << 24);
  int pieces = 3;
  cache.save(SaveReason::stop, [&] { return pieces-- > 0; });
  model.lose_state();
  cache.forget();
  CHECK(ask(counting(1000, 129)) == 128);
  CHECK(ask(counting(0, 129)) == 64);
}

TEST_CASE_FIXTURE(StoreFixture, "a copy in the room for keys and values shrinks as it is loaded there") {
  MemoryStore memory;
  PrefixStore store(model, {.memory = &memory});
  const Tokens text = model.cache() = counting(0, 640);
  memory.limit(1 << 24);
  store.save(memory, 0, {text, ""}, {}, [] { return true; });
  const uint64_t whole = memory.bytes();
  model.lose_state();
  const auto room_left = [&](size_t held) { return whole - whole * held / 640; };
  CHECK(store.load(0, {text, ""}, 0, room_left, [&] { return memory.bytes() <= room_left(model.held()); }) ==
        640);
  CHECK(memory.is_empty());
}

TEST_CASE("the root copies state only when a worker could take it away, or the nodes will change") {
  StoreFixture own;
  MemoryStore memory;
  PrefixCache cache(own.model, {.memory = &memory});
  const Tokens prompt = counting(0, 90);
  cache.open(prompt, 0);
  cache.evaluate(prompt, 0, 0);
  cache.save(SaveReason::idle, [] { return true; });
  CHECK(memory.is_empty());
  cache.save(SaveReason::change, [] { return false; });
  CHECK(memory.is_empty());
  cache.save(SaveReason::change, [] { return true; });
  own.model.lose_state();
  cache.forget();
  cache.open(counting(0, 100), 99);
  CHECK(own.model.cache() == prompt);
}

TEST_CASE_FIXTURE(StoreFixture, "branching texts, restarts and a small store never give wrong state") {
  SUBCASE("keys and values alone") {}
  SUBCASE("with a fixed state") {
    model.checkpoint_positions = 300;
  }
  disk.limit(300'000);
  std::mt19937 random(1);
  std::vector<Tokens> seen{counting(0, 700)};
  size_t restored = 0;
  for (int turn = 0; turn < 300; ++turn) {
    Tokens prompt = seen[seen.size() - 1 - random() % std::min<size_t>(seen.size(), 6)];
    if (random() % 3 == 0 || prompt.size() > 5000) prompt.resize(random() % prompt.size());
    for (size_t count = 1 + random() % 400; count > 0; --count) {
      prompt.push_back(static_cast<Token>(random() % 256));
    }
    const bool restarts = random() % 3 == 0;
    if (restarts) restart();
    restored += ask(prompt) * (restarts ? 1 : 0);
    REQUIRE(disk.bytes() <= 300'000);
    seen.push_back(prompt);
  }
  CHECK(restored > 10'000);
}

}  // namespace
}  // namespace bramble
