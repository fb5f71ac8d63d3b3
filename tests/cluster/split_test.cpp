#include <doctest/doctest.h>
#include <unistd.h>

#include <random>

#include "engine/cluster/planning/memory_budget.h"
#include "tests/cluster/placed.h"

using namespace bramble;

namespace {

using Groups = std::vector<std::vector<size_t>>;

Placement chosen_for(const Placement& given) {
  return place(given.config, given.nodes, {}, {}, 0);
}

Groups groups_of(const Placement& given) {
  Groups groups;
  for (const Stage& stage : chosen_for(given).partition().stages) groups.push_back(stage.ranks);
  return groups;
}

}  // namespace

TEST_CASE("a cable splits by rows, and Wi-Fi by layers with the root last") {
  CHECK(groups_of(placed({1, 1, 1, 1})) == Groups{{0, 1, 2, 3}});
  CHECK(groups_of(placed({1, 1}, "200mbit,4ms")) == Groups{{1}, {0}});
}

TEST_CASE("near the point where the split changes, the last one stays") {
  const auto folder = std::filesystem::temp_directory_path() / ("bramble-split-" + std::to_string(getpid()));
  const auto stages_at = [&](int microseconds) {
    const Placement given = placed({1, 1}, ("1gbit," + std::to_string(microseconds) + "us").c_str());
    return place(given.config, given.nodes, {.cache_dir = folder}, {}, 0).partition().stages.size();
  };
  int delay = 100;
  while (stages_at(delay) == 1) delay += 100;
  CHECK(stages_at(delay - 200) == 2);
  CHECK(stages_at(100) == 1);
  CHECK(stages_at(delay - 200) == 1);
  std::filesystem::remove_all(folder);
}

TEST_CASE("a fast node alone wins with a shorter context, which is said, unless a longer one is asked for") {
  Placement given = placed({4, 0.3}, "200mbit,2ms");
  given.nodes[0].info.available_memory = 4'600'000'000;
  given.config.context = 0;
  CHECK(groups_of(given) == Groups{{0}});
  CHECK(warnings_for(chosen_for(given)).at(0).starts_with("the fastest plan holds a context of"));
  given.config.context = 8192;
  CHECK(groups_of(given) != Groups{{0}});
}

TEST_CASE("a laptop on Wi-Fi gets a stage of its own beside the wired nodes, or all if it can hold it") {
  Placement home = placed({1, 1, 1, 8});
  home.nodes[3].link = net::parse_link_speed("200mbit,2ms");
  CHECK(groups_of(home) == Groups{{3}});
  home.nodes[3].info.available_memory = 3'000'000'000;
  Groups groups = groups_of(home);
  std::ranges::sort(groups);
  CHECK(groups == Groups{{0, 1, 2}, {3}});
}

TEST_CASE("no choice is predicted to be slower than the best node that could hold the model alone") {
  std::mt19937 random(1);
  const auto pick = [&](const auto& values) { return values[random() % values.size()]; };
  for (int round = 0; round < 40; ++round) {
    std::vector<double> speeds(2 + random() % 4);
    for (double& speed : speeds) speed = pick(std::array{0.3, 1.0, 1.0, 4.0});
    Placement given = placed(speeds);
    for (NodeFacts& node : given.nodes) {
      node.link = net::parse_link_speed(pick(std::array{"1gbit,125us", "200mbit,2ms", "10mbit,20ms"}));
      node.info.available_memory = pick(std::array<uint64_t, 2>{3'000'000'000, 8'000'000'000});
    }
    const auto seconds_with = [&](const Plan& plan) {
      return forecast(given.config, given.nodes, plan).seconds_per_reply_token();
    };
    const double chosen = seconds_with(chosen_for(given).plan);
    for (size_t rank = 0; rank < speeds.size(); ++rank) {
      Plan alone{Shares(speeds.size())};
      alone.shares[rank] = 1;
      if (given.nodes[rank].info.available_memory > 5'000'000'000) CHECK(chosen <= seconds_with(alone));
    }
  }
}

TEST_CASE("two stages decode like one node, and prefill almost twice as fast") {
  const Placement one = placed({1}), two = placed({1, 1}, "200mbit,2ms");
  const Forecast alone = forecast(one.config, one.nodes, one.plan);
  const Forecast staged = forecast(two.config, two.nodes, {{1, 1}, {1, 0}});
  // Two messages of 16 kB, each 2 ms on the way.
  CHECK(1 / staged.decode - 1 / alone.decode ==
        doctest::Approx(2 * (2e-3 + 16384 / 25e6)).scale(0).epsilon(0.1));
  // The second stage waits for the first 48 of 512 tokens.
  CHECK(staged.prefill / alone.prefill == doctest::Approx(2 * 512.0 / 560).epsilon(0.01));
}
