#include "engine/generate/prefix_cache.h"

#include <random>

#include "tests/generate/scripted_model.h"

namespace bramble {
namespace {

Tokens operator+(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct CacheFixture {
  CacheFixture() {
    model.positions = 4096;
    model.spare_positions = model.idle_positions = 16384;
  }

  // Returns how many tokens of the prompt were cached.
  size_t ask(const Tokens& prompt, const Tokens& reply = {}) {
    cache.open(prompt, prompt.size() - 1);
    const size_t cached = cache.size();
    cache.evaluate(std::span(prompt).subspan(cached), 0, 0);
    for (const Token& token : reply) cache.evaluate({&token, 1}, 0, 0);
    REQUIRE(model.cache() == prompt + reply);
    return cached;
  }

  ScriptedModel model;
  PrefixCache cache{model};
  const Tokens system = Tokens(100, 's');
  const Tokens chat = system + Tokens(2900, 'c');
  const Tokens title = system + Tokens(1400, 't');
};

TEST_CASE_FIXTURE(CacheFixture, "another conversation shares its start and does not evict the chat") {
  CHECK(ask(chat, {1, 2}) == 0);
  CHECK(ask(title) == 100);
  CHECK(ask(chat + Tokens{1, 2, 3}) == 3002);
  CHECK(ask(title) == 1499);
}

TEST_CASE_FIXTURE(CacheFixture, "a turn that rewrites the last reply takes its place") {
  ask(chat, Tokens(300, 'r'));
  CHECK(ask(chat + Tokens(10, 'n')) == 3000);
  CHECK(model.held() == 3010);
}

TEST_CASE_FIXTURE(CacheFixture, "state that cannot be cut anywhere is reused as far as it can be") {
  model.checkpoint_interval = 64;
  ask(chat, {1, 2});
  CHECK(ask(title) == 64);
  CHECK(ask(chat + Tokens{1, 2, 3}) == 3002);
  CHECK(ask(chat + Tokens{9}) == 2944);
}

TEST_CASE_FIXTURE(CacheFixture, "short of memory, a conversation loses only its end") {
  SUBCASE("in all") {
    model.spare_positions = 0;
  }
  SUBCASE("idle") {
    model.idle_positions = 2600;
  }
  ask(chat);
  ask(title);
  CHECK(ask(chat) == 2560);
}

TEST_CASE_FIXTURE(CacheFixture, "with no room for idle ones, the last conversation is still reused") {
  model.idle_positions = 0;
  ask(chat);
  CHECK(ask(title) == 100);
  CHECK(ask(chat) == 100);
}

TEST_CASE_FIXTURE(CacheFixture, "the conversation that was used longest ago goes first") {
  for (Token first = 0; first < Token{max_sequences}; ++first) ask(Tokens(50, first));
  CHECK(ask(Tokens(50, 0)) == 49);
  ask(Tokens(50, 'n'));
  CHECK(ask(Tokens(50, 0)) == 49);
  CHECK(ask(Tokens(50, 1)) == 0);
}

TEST_CASE_FIXTURE(CacheFixture, "random conversations get their own tokens, within the room") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 30; ++trial) {
    cache.forget();
    model.sequences = {};
    model.checkpoint_interval = trial % 3 == 0 ? 50 : 1;
    model.positions = 600 + random() % 900;
    model.spare_positions = random() % 3 * (random() % 6000);
    model.idle_positions = random() % 12000;
    std::vector<Tokens> seen{{}};
    for (int request = 0; request < 100; ++request) {
      Tokens prompt = seen[random() % seen.size()];
      prompt.resize(std::min<size_t>(prompt.size(), random() % (model.positions - 300)));
      prompt = prompt + Tokens(1 + random() % 280, static_cast<Token>(random() % 50));
      const Tokens reply(random() % 4, 'r');
      ask(prompt, reply);
      seen.push_back(prompt + reply);
    }
  }
}

}  // namespace
}  // namespace bramble
