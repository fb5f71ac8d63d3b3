#include "engine/generate/sampler.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "engine/generate/logprobs.h"

namespace bramble {
namespace {

using Tokens = std::vector<Token>;

SamplingSettings unfiltered(float temperature) {
  return {.top_k = 0, .top_p = 1, .min_p = 0, .temperature = temperature, .seed = 42};
}

Tokens sample(const SamplingSettings& settings, const std::vector<float>& logits, size_t count,
              const Tokens& prompt = {}) {
  Sampler sampler(settings, logits.size(), prompt, count);
  Tokens picks(count);
  std::ranges::generate(picks, [&] { return sampler.sample(logits); });
  return picks;
}

std::vector<float> logits_of(std::vector<float> probabilities) {
  for (float& value : probabilities) value = std::log(value);
  return probabilities;
}

std::set<Token> reachable(const SamplingSettings& settings, const std::vector<float>& logits) {
  const Tokens picks = sample(settings, logits, 1500);
  return {picks.begin(), picks.end()};
}

// The textbook way: sort everything, and compute in doubles with libm.
std::set<Token> kept_by_reference(const SamplingSettings& settings, const std::vector<float>& logits) {
  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Token token) { return std::pair(-logits[token], token); });
  if (settings.top_k > 0) order.resize(settings.top_k);
  const auto weight = [&](Token token) { return std::exp(double{logits[token]} - logits[order[0]]); };
  double total = 0;
  for (const Token token : order) total += weight(token);
  std::set<Token> kept;
  double mass = 0;
  for (const Token token : order) {
    if (mass >= settings.top_p * total || weight(token) < settings.min_p) break;
    kept.insert(token);
    mass += weight(token);
  }
  return kept;
}

TEST_CASE("greedy takes the highest logit, and the lowest id on a tie") {
  CHECK(sample(unfiltered(0), {1, 7, 3, 7}, 2) == Tokens{1, 1});
  CHECK(sample(unfiltered(1e-40F), {-5, -3, -4}, 1) == Tokens{1});
}

TEST_CASE("a seed fixes the tokens, by position") {
  // From Python: order by (-logit, id), and walk the exact probabilities up to u = s(s(42, 0), position) /
  // 2^64, where s(seed, n) is output n of SplitMix64.
  const Tokens expected{1, 4, 1, 1, 4, 1, 4, 4, 1, 1, 1, 5, 0, 3, 3, 4};
  const std::vector<float> logits{0.5F, 2, -1, 2, 1, 0};
  SamplingSettings settings = unfiltered(1.5F);
  CHECK(sample(settings, logits, 16, Tokens(3)) == expected);
  CHECK(sample(settings, logits, 12, Tokens(7)) == Tokens(expected.begin() + 4, expected.end()));
  settings.seed = 43;
  CHECK(sample(settings, logits, 16, Tokens(3)) != expected);
  settings.seed.reset();
  CHECK(sample(settings, logits, 64) != sample(settings, logits, 64));
}

TEST_CASE("frequencies follow the softmax at the temperature") {
  // At temperature 0.5 the probabilities are squared: 1, 16, 4 and 9 thirtieths.
  const Tokens picks = sample(unfiltered(0.5F), logits_of({0.1F, 0.4F, 0.2F, 0.3F}), 6000);
  const std::vector<double> expected{200, 3200, 800, 1800};
  for (Token token = 0; token < 4; ++token) {
    const auto count = static_cast<double>(std::ranges::count(picks, token));
    CHECK(std::abs(count - expected[token]) < 4 * std::sqrt(expected[token]));
  }
}

TEST_CASE("each filter keeps what it should, whatever the temperature") {
  const std::vector<float> logits = logits_of({0.05F, 0.4F, 0.1F, 0.25F, 0.2F});
  SamplingSettings settings = unfiltered(2);
  std::set<Token> expected;
  SUBCASE("top_k") {
    settings.top_k = 2;
    expected = {1, 3};
  }
  SUBCASE("top_k beyond the vocabulary") {
    settings.top_k = std::numeric_limits<size_t>::max();
    expected = {0, 1, 2, 3, 4};
  }
  SUBCASE("top_p includes the token that crosses it") {
    settings.top_p = 0.7F;
    expected = {1, 3, 4};
  }
  SUBCASE("top_p 0 keeps the best") {
    settings.top_p = 0;
    expected = {1};
  }
  SUBCASE("top_p is of what top_k left") {
    settings.top_k = 3;
    settings.top_p = 0.7F;  // 0.65 of 0.85
    expected = {1, 3};
  }
  SUBCASE("min_p is relative to the best") {
    settings.min_p = 0.2F;
    expected = {1, 2, 3, 4};
  }
  SUBCASE("min_p 1 keeps the best") {
    settings.min_p = 1;
    expected = {1};
  }
  CHECK(reachable(settings, logits) == expected);
}

TEST_CASE("filters cut a tie by id") {
  const std::vector<float> logits(8, 1.5F);
  SamplingSettings settings = unfiltered(1);
  settings.top_p = 0.5F;
  CHECK(reachable(settings, logits) == std::set<Token>{0, 1, 2, 3});
  settings = unfiltered(1);
  settings.top_k = 3;
  CHECK(reachable(settings, logits) == std::set<Token>{0, 1, 2});
}

TEST_CASE("filters agree with a full sort on logits with many ties") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 12; ++trial) {
    std::vector<float> logits(600);
    for (float& logit : logits) logit = static_cast<float>(random() % 400) / 16;
    SamplingSettings settings = unfiltered(2);
    settings.top_k = trial % 2 == 0 ? 0 : 5 + random() % 40;
    settings.top_p = 0.3F + static_cast<float>(random() % 50) / 100;
    settings.min_p = trial % 3 == 0 ? 0.5F : 0;
    CHECK(reachable(settings, logits) == kept_by_reference(settings, logits));
  }
}

TEST_CASE("logit_bias shifts a token, and -100 bans it") {
  SamplingSettings settings = unfiltered(0);
  settings.logit_bias = {{0, 2.5F}};
  CHECK(sample(settings, {1, 3, 2}, 1) == Tokens{0});
  settings.logit_bias = {{1, -100}};
  CHECK(sample(settings, {1, 500, 2}, 1) == Tokens{2});
  settings.logit_bias = {{0, -100}, {1, -100}};
  CHECK_THROWS_AS(sample(settings, {1, 2}, 1), InvalidRequest);
}

TEST_CASE("frequency and presence penalties see the reply alone") {
  SamplingSettings settings = unfiltered(0);
  settings.frequency_penalty = 1;
  CHECK(sample(settings, {3, 1.5F, 0.2F}, 6, {0, 0, 0}) == Tokens{0, 0, 1, 0, 1, 2});
  settings.frequency_penalty = 0;
  settings.presence_penalty = 2;
  CHECK(sample(settings, {3, 1.5F, 0.2F}, 5, {0}) == Tokens{0, 1, 0, 0, 0});
}

TEST_CASE("repeat_penalty hits each token in its window once") {
  SamplingSettings settings = unfiltered(0);
  settings.repeat_penalty = 2;
  CHECK(sample(settings, {4, 3, 1.5F}, 3, {0, 0, 0}) == Tokens{1, 0, 0});
  CHECK(sample(settings, {-2, -3}, 1, {0}) == Tokens{1});
  settings.repeat_last_n = 1;
  CHECK(sample(settings, {4, 3, 1}, 3, {0, 2}) == Tokens{0, 1, 0});
  settings.repeat_last_n = 0;
  CHECK(sample(settings, {4, 3}, 1, {0}) == Tokens{0});
  settings.repeat_last_n = -1;
  Tokens prompt(100, 2);
  prompt[0] = 0;
  CHECK(sample(settings, {4, 3, 1}, 1, prompt) == Tokens{1});
}

TEST_CASE("logits at the ends of the float range still give a token and finite logprobs") {
  const std::vector<float> logits{-3e38F, 3e38F, 0};
  SamplingSettings settings = unfiltered(1e-5F);
  settings.repeat_penalty = 0.01F;
  settings.top_p = 0.9F;
  CHECK(sample(settings, logits, 3, {0, 1}) == Tokens{1, 1, 1});
  CHECK(std::isfinite(logprobs_of(logits, 0, 0).chosen));
}

TEST_CASE("logprobs are the log-softmax, likeliest first") {
  std::vector<float> logits(3000, 0);
  logits[2999] = logits[7] = 4;
  logits[1500] = 6;
  const double log_sum = std::log(2997 + 2 * std::exp(4.0) + std::exp(6.0));
  const Logprobs result = logprobs_of(logits, 11, 4);
  CHECK(result.chosen == doctest::Approx(-log_sum).epsilon(1e-6));
  REQUIRE(result.top.size() == 4);
  const Tokens order{1500, 7, 2999, 0};
  for (size_t i = 0; i < order.size(); ++i) {
    CHECK(result.top[i].token == order[i]);
    CHECK(result.top[i].logprob == doctest::Approx(logits[order[i]] - log_sum).epsilon(1e-6));
  }
  CHECK(logprobs_of(logits, 0, 0).top.empty());
  CHECK(logprobs_of(std::vector<float>{1, 2}, 0, 20).top.size() == 2);
}

TEST_CASE("logits beyond the deciding ones change no pick") {
  std::minstd_rand random;
  std::vector<float> logits(300);
  for (float& logit : logits) logit = static_cast<float>(random() % 50) / 10;  // with many ties
  std::vector<Candidate> best;
  select_best(logits, 2, best);
  for (const SamplingSettings& settings : std::vector<SamplingSettings>{
           {.top_k = 5, .seed = 1},
           {.repeat_penalty = 3, .repeat_last_n = 9, .top_k = 2, .seed = 1},
           {.frequency_penalty = 2, .temperature = 0},
           {.logit_bias = {{best[0].token, -9}, {best[1].token, banning_bias}}, .temperature = 0}}) {
    Sampler whole(settings, logits.size(), {}, 100), partial(settings, logits.size(), {}, 100);
    for (size_t step = 0; step < 100; ++step) {
      const size_t deciding = partial.deciding_logits(200);
      REQUIRE(deciding > 0);
      select_best(logits, deciding, best);
      std::vector<float> few(logits.size(), std::numeric_limits<float>::lowest());
      for (const auto [score, token] : best) few[token] = score;
      REQUIRE(partial.sample(few) == whole.sample(logits));
    }
  }
}

TEST_CASE("all logits decide if a score can rise, or if there is no top_k") {
  for (const SamplingSettings& settings : std::vector<SamplingSettings>{
           {.logit_bias = {{7, 1}}}, {.repeat_penalty = 0.5F}, {.presence_penalty = -1}, {.top_k = 0}}) {
    CHECK(Sampler(settings, 300, {}, 1).deciding_logits(200) == 0);
  }
}

}  // namespace
}  // namespace bramble
