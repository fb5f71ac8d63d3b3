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
    model.batch = 96;
    model.positions = 4096;
    model.spare_positions = model.idle_positions = 16384;
  }

  // Returns how many tokens of the prompt were cached.
  size_t ask(const Tokens& prompt, const Tokens& reply = {}, size_t preamble = 0) {
    cache.open(prompt, prompt.size() - 1, "", {preamble});
    const size_t cached = cache.size();
    while (cache.size() < prompt.size()) {
      const size_t count = std::min(cache.batch_size(), prompt.size() - cache.size());
      cache.evaluate(std::span(prompt).subspan(cache.size(), count), 0, 0);
    }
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

TEST_CASE_FIXTURE(CacheFixture, "with state that cannot be cut, the next turn prefills about what is new") {
  model.checkpoint_positions = 1000;
  SUBCASE("with room") {}
  SUBCASE("without") {
    model.spare_positions = model.idle_positions = 0;
  }
  const Tokens opening(4, 'o');
  ask(chat + opening, {1, 2});
  CHECK(ask(chat + opening + Tokens{1, 2} + Tokens(20, 'u')) == 3006);
  const Tokens second = chat + opening + Tokens{1, 2} + Tokens(20, 'u');
  ask(second + opening, Tokens(200, 't'));
  // The template has dropped the reasoning, and the opening with it.
  CHECK(ask(second + Tokens(30, 'a')) >= second.size() - 4);
  CHECK(ask(second + Tokens(30, 'a')) == second.size() + 30 - 8);
}

TEST_CASE_FIXTURE(CacheFixture, "checkpoints serve a system prompt, a shared start and an early edit") {
  model.checkpoint_positions = 500;
  ask(chat, {}, system.size());
  CHECK(ask(title) == 100);
  const Tokens document = system + Tokens(700, 't');
  CHECK(ask(document + Tokens(50, 'a')) == 100);
  CHECK(ask(document + Tokens(50, 'b')) == 800);
  CHECK(ask(system + Tokens(2500, 'c') + Tokens(50, 'e')) >= 2048);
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
  for (int trial = 0; trial < 60; ++trial) {
    cache.forget();
    model.lose_state();
    model.checkpoint_positions = trial % 2 == 0 ? 1 + random() % 900 : 0;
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
