// The reference throughout is the same generator without a drafter. Time is scripted, never measured.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "engine/generate/draft/draft_model.h"
#include "engine/generate/draft/drafter.h"
#include "engine/text/grammar/grammar.h"
#include "tests/generate/generator_fixture.h"

namespace bramble {
namespace {

using Text = std::span<const Token>;
using Writer = decltype(ScriptedModel::writer);

std::minstd_rand random_for(Text text, uint32_t salt) {
  for (const Token token : text) salt = salt * 1'000'003 + static_cast<uint32_t>(token);
  return std::minstd_rand(salt ^ salt >> 15);
}

// Writes letters. With the given chance it favours the one `period` places back, and otherwise any.
Writer copier(double chance, size_t period = 11) {
  return [=](Text text, std::span<float> logits) {
    std::minstd_rand random = random_for(text, 1);
    for (Token letter = 'a'; letter <= 'z'; ++letter) {
      logits[letter] = 4 + static_cast<float>(random() % 4096) / 1024;
    }
    const bool copies = static_cast<double>(random() % 1000) < 1000 * chance && text.size() >= period;
    logits[copies ? text[text.size() - period] : 'a' + random() % 26] = 11;
  };
}

// Agrees with `large` on that share of the texts.
Writer imitator(const Writer& large, double agreement) {
  return [=](Text text, std::span<float> logits) {
    large(text, logits);
    if (static_cast<double>(random_for(text, 2)() % 1000) >= 1000 * agreement) logits['?'] = 20;
  };
}

struct Pair {
  explicit Pair(const Writer& writer, bool has_draft_model = false)
      : drafting{.drafter = Drafter(has_draft_model ? &draft_model : nullptr)} {
    for (ScriptedModel* model : {&plain.model, &drafting.model, &small}) {
      model->writer = writer;
      model->batch = 16;
      model->positions = 2000;
    }
    small.batch = 96;
    small.seconds = [](size_t tokens) { return 0.09 + 0.01 * static_cast<double>(tokens); };
    measure_draft_model();
  }

  // As when it is loaded.
  void measure_draft_model() {
    draft_model.measure();
    small.calls.clear();
    small.totals = {};
  }

  // Returns the drafting run, after checking that it changed nothing.
  Finish run(const Request& request) {
    const Outcome expected = plain.run(request);
    const Outcome found = drafting.run(request);
    REQUIRE(found.text == expected.text);
    REQUIRE(found.steps.size() == expected.steps.size());
    for (size_t i = 0; i < found.steps.size(); ++i) {
      REQUIRE(found.steps[i].token == expected.steps[i].token);
      if (request.logprobs) {
        REQUIRE(found.steps[i].logprobs.value().chosen == expected.steps[i].logprobs.value().chosen);
      }
    }
    const Finish finish = found.finish.value();
    CHECK(finish.reason == expected.finish.value().reason);
    CHECK(finish.completion_tokens == expected.finish.value().completion_tokens);
    CHECK(finish.cached_tokens == expected.finish.value().cached_tokens);
    return finish;
  }

  double speedup() const {
    return plain.model.totals.compute_seconds /
           (drafting.model.totals.compute_seconds + small.totals.compute_seconds);
  }

  ScriptedModel small;
  DraftModel draft_model{small, [this] { return small.totals; }, small.vocab_size()};
  Fixture plain;
  Fixture drafting;
};

Request greedy(const std::string& prompt, size_t max_tokens) {
  Request request = ask(prompt);
  request.sampling.temperature = 0;
  request.max_tokens = max_tokens;
  return request;
}

// Words of three letters, each with a fixed ending.
std::shared_ptr<const Grammar> rhymes(const std::string& ending) {
  GrammarBuilder builder;
  auto letter = builder.literal("a");
  for (char other = 'b'; other <= 'p'; ++other) {
    letter = builder.choice({letter, builder.literal(std::string(1, other))});
  }
  return builder.build(
      builder.repeat(builder.sequence({letter, letter, letter, builder.literal(ending)}), 2, 6));
}

Request random_request(std::mt19937& random) {
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  Request request =
      greedy(std::string("abcdefghijkabcdefghijkabcde").substr(0, 8 + random() % 20), 1 + random() % 50);
  SamplingSettings& sampling = request.sampling;
  sampling.seed = random();
  if (one_in(2)) sampling.temperature = 1;
  if (one_in(2)) sampling.top_k = 1 + random() % 3;
  if (one_in(3)) sampling.repeat_penalty = 1.4F;
  if (one_in(2)) sampling.repeat_last_n = static_cast<int>(random() % 6) - 1;
  if (one_in(3)) sampling.frequency_penalty = 2;
  if (one_in(4)) sampling.presence_penalty = 1.5F;
  if (one_in(5)) sampling.logit_bias = {{'c', banning_bias}, {turn_end, one_in(2) ? 7 : 0}};
  if (one_in(4)) request.stop = {"ij", "zz"};
  if (one_in(4)) request.grammar = rhymes("ghijk");
  if (one_in(5)) {
    request.format.reasoning = Reasoning::open;
    request.max_reasoning_tokens = random() % 12;
  }
  request.logprobs = one_in(3);
  request.cache_prompt = !one_in(5);
  return request;
}

TEST_CASE("drafting changes no reply, whatever the settings, up to the context's last slot") {
  for (const bool has_draft_model : {false, true}) {
    Pair pair(copier(0.85), has_draft_model);
    pair.small.writer = imitator(copier(0.85), 0.85);
    pair.small.positions = 40;
    for (ScriptedModel* model : {&pair.plain.model, &pair.drafting.model}) {
      model->positions = 56;
      model->spare_positions = model->idle_positions = 512;
    }
    std::mt19937 random(9);
    size_t drafted = 0, accepted = 0, full_contexts = 0;
    for (int number = 0; number < 200; ++number) {
      CAPTURE(number);
      const Finish finish = pair.run(random_request(random));
      drafted += finish.drafted_tokens;
      accepted += finish.accepted_tokens;
      full_contexts += finish.prompt_tokens + finish.completion_tokens == 56 ? 1 : 0;
    }
    CHECK(accepted > 300);
    CHECK(drafted > accepted + 300);
    CHECK(full_contexts > 3);
    CHECK((pair.small.calls.size() > 300) == has_draft_model);
  }
}

TEST_CASE("models whose state cannot be cut draft too, and the small one does not read the text again") {
  Pair pair(copier(0.2), true);
  pair.small.writer = imitator(copier(0.2), 0.8);
  for (ScriptedModel* model : {&pair.plain.model, &pair.drafting.model, &pair.small}) {
    model->checkpoint_positions = 100;
  }
  const Finish finish = pair.run(greedy(std::string(200, 'p'), 300));
  CHECK(finish.accepted_tokens > 100);
  CHECK(finish.drafted_tokens > finish.accepted_tokens + 30);
  CHECK(std::ranges::count_if(pair.small.calls,
                              [](const std::string& call) { return call.starts_with("0+"); }) == 1);
}

TEST_CASE("the length of drafts follows what they gain and cost") {
  const auto speedup = [](double chance, double cost_per_token) {
    Pair pair(copier(chance));
    pair.drafting.model.seconds = [=](size_t tokens) {
      return 1 + cost_per_token * static_cast<double>(tokens - 1);
    };
    pair.plain.model.seconds = pair.drafting.model.seconds;
    pair.run(greedy("abcdefghijk", 1000));
    return pair.speedup();
  };
  // With every guess right, the best there is: 16 / (1 + 15 * cost), less the first 11 tokens.
  CHECK(speedup(1, 0.1) > 0.9 * 6.4);
  CHECK(speedup(1, 0.6) > 0.9 * 1.6);
  CHECK(speedup(0.8, 0.1) > 1.5);
  // Guesses that are seldom right, or steps as dear as a mixture's whose tokens share no expert.
  CHECK(speedup(0, 0.1) > 0.99);
  CHECK(speedup(0.8, 1) > 0.97);
}

TEST_CASE("a draft model is used as far as it pays") {
  Pair pair(copier(0), true);
  double least = 0.95;
  SUBCASE("good and cheap") {
    pair.small.writer = imitator(copier(0), 0.8);
    least = 1.7;  // four guesses each step would give 3.36 tokens for 1.8 steps: 1.87
  }
  SUBCASE("bad") {
    pair.small.writer = imitator(copier(0), 0.05);
  }
  SUBCASE("as slow as the large one") {
    pair.small.seconds = pair.plain.model.seconds;
    pair.measure_draft_model();
  }
  SUBCASE("broken") {
    pair.small.writer = [](Text, std::span<float> logits) {
      logits[3] = std::numeric_limits<float>::quiet_NaN();
    };
  }
  pair.run(greedy("abcdefghijk", 1000));
  CHECK(pair.speedup() > least);
}

TEST_CASE("a draft model does not read a long prompt for a short reply") {
  Pair pair(copier(0), true);
  for (int number = 0; number < 20; ++number) pair.run(greedy(std::string(1500, '-'), 8));
  CHECK(pair.small.calls.empty());
  CHECK(pair.run(greedy(std::string(1500, '-'), 200)).accepted_tokens > 100);
}

TEST_CASE("tokens that a grammar forces are drafted, even the first time") {
  Pair pair(copier(0));
  GrammarBuilder builder;
  Request request = greedy("-", 100);
  request.grammar = builder.build(builder.literal("0123456789"));
  const Finish finish = pair.run(request);
  CHECK(finish.drafted_tokens >= 8);  // prefill yields the first, and the last is in doubt
  CHECK(finish.accepted_tokens == finish.drafted_tokens);
}

TEST_CASE(
    "cached conversations are copied from, unless the request does without the cache or has another salt") {
  const std::string poem = "the quick brown fox jumps over a lazy dog";
  Pair pair([&](Text text, std::span<float> logits) { logits[poem[(text.size() - 1) % poem.size()]] = 9; });
  for (ScriptedModel* model : {&pair.plain.model, &pair.drafting.model}) {
    model->spare_positions = model->idle_positions = 1024;
  }
  CHECK(pair.run(greedy("1", 40)).accepted_tokens == 0);
  CHECK(pair.run(greedy("2", 40)).accepted_tokens > 20);
  Request alone = greedy("3", 40);
  alone.cache_prompt = false;
  CHECK(pair.run(alone).accepted_tokens == 0);
  Request salted = greedy("4", 40);
  salted.cache_salt = "secret";
  CHECK(pair.run(salted).accepted_tokens == 0);
}

TEST_CASE("an idle conversation takes no memory for the draft that its reply cut off") {
  Pair pair(copier(1));
  pair.drafting.model.spare_positions = pair.drafting.model.idle_positions = 1024;
  Request request = greedy("abcdefghijkabcdefghijk", 100);
  request.stop = {"c"};
  pair.run(request);
  CHECK(pair.drafting.model.undone[0] > 1);
  pair.run(greedy("z", 1));
  CHECK(pair.drafting.model.undone[0] == 0);
  CHECK(pair.drafting.model.sequences[0] == byte_tokens("abcdefghijkabcdefghijkab"));
}

TEST_CASE("a node may be lost, or the client leave, at any step") {
  const Request request = greedy("abcdefghijkabcdefghijk", 60);
  for (size_t step = 1; step < 9; ++step) {
    CAPTURE(step);
    Pair pair(copier(0.9), true);
    ScriptedModel& model = pair.drafting.model;
    model.before_call = [&] {
      if (model.calls.size() == step) throw ModelUnavailable("lost");
    };
    CHECK(pair.run(request).accepted_tokens > 0);
    CHECK(std::ranges::count(model.calls, "recovered") == 1);

    model.before_call = nullptr;
    pair.drafting.cancel_after(step);
    const Outcome cut = pair.drafting.run(greedy("abcdefghijkabcdefghijk", 500));
    CHECK(cut.failure.value().kind == FailureKind::cancelled);
    CHECK(model.calls.size() == step);
    model.after_call = nullptr;
    pair.run(request);
  }
}

TEST_CASE("drafts keep within a small batch, and a context that shrinks") {
  Pair pair(copier(1));
  ScriptedModel& model = pair.drafting.model;
  model.batch = 3;
  CHECK(pair.run(greedy("abcdefghijkabcdefghijk", 60)).accepted_tokens > 30);

  model.batch = 16;
  model.before_call = [&] {
    if (model.calls.size() == 2 && std::exchange(model.positions, 50) != 50) throw ModelUnavailable("lost");
  };
  const Outcome cut = pair.drafting.run(greedy("abcdefghijkabcdefghijk", 60));
  CHECK(cut.steps.size() == 50 - 22 + 1);
  CHECK(cut.failure.value().kind == FailureKind::unavailable);
}

TEST_CASE("a draft model that fails is left out") {
  Pair pair(copier(0), true);
  size_t failures = 0;
  pair.small.before_call = [&] {
    if (pair.small.calls.size() < 5) return;
    ++failures;
    throw std::runtime_error("its file is gone");
  };
  pair.run(greedy("abc", 100));
  CHECK(failures == 1);
}

TEST_CASE("a match is the longest, then the latest, unless a copy resumes") {
  const Tokens other = byte_tokens("stuvwxyz!");
  const auto match_for = [&](const std::string& text, std::optional<TextPlace> copied_to = {}) {
    const Tokens own = byte_tokens(text);
    return find_match(std::array<Text, 2>{own, other}, copied_to);
  };
  CHECK(!match_for("q"));
  CHECK(match_for("ab1b3ab").value().next == '1');
  CHECK(match_for("ab1b3ab").value().length == 2);
  CHECK(!match_for("ab1b3ab").value().is_contested);
  CHECK(match_for("stuvwxyz").value().next == '!');
  CHECK(!match_for("tuvwxyz"));
  CHECK(match_for("b3b4qb").value().next == '4');
  CHECK(match_for("b3b4qb").value().is_contested);
  CHECK(match_for("b3b4qb", TextPlace{0, 0}).value().next == '3');
  CHECK(match_for(std::string(99, 'q')).value().length == max_match_length);
}

TEST_CASE("step costs are learned through noise, stalls and a changing level") {
  const auto ratio = [](size_t tokens) {
    return 1 + 0.3 * static_cast<double>(tokens - 1) + (tokens == 5 ? 0.6 : 0);
  };
  std::mt19937 random(4);
  StepCosts costs;
  for (int step = 0; step < 600; ++step) {
    const size_t tokens = 1 + random() % 6;
    const double level = 0.02 * (1 + step / 300.0);
    const double noise = step % 50 == 49 ? 20 : 0.9 + static_cast<double>(random() % 200) / 1000;
    costs.age();
    costs.record(tokens, level * ratio(tokens) * noise);
  }
  for (size_t tokens = 1; tokens <= 6; ++tokens) {
    CHECK(costs.relative(tokens) == doctest::Approx(ratio(tokens)).epsilon(0.06));
  }
  CHECK(costs.seconds() / 0.06 == doctest::Approx(1).epsilon(0.08));
}

}  // namespace
}  // namespace bramble
