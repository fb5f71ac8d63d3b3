#include "engine/cluster/planning/gpu_plans.h"

#include <doctest/doctest.h>

#include "tests/cluster/placed.h"

using namespace bramble;

namespace {

void give_card(NodeFacts& node, double gigabytes, double speed = 30) {
  node.info.gpu = {"a card", 0, static_cast<uint64_t>(gigabytes * 1e9)};
  node.speed.gpu_decode = speed * 10e9;
  node.speed.gpu_prefill = speed * 100e9;
  node.speed.gpu_attention = speed * 30e9;
}

// Three Pis, and a PC whose CPU has that speed.
Placement home_with_card(double gigabytes, double cpu_speed = 1) {
  Placement home = placed({1, 1, 1, cpu_speed});
  give_card(home.nodes[3], gigabytes);
  return home;
}

Placement planned(const Placement& given, const DeploymentOptions& options = {}) {
  return place(given.config, given.nodes, options, {}, 0);
}

size_t layers_on_card(const Placement& placement, size_t rank) {
  const Slice slice = placement.partition().slices[rank];
  CHECK(gpu_memory_need(placement.config, slice).with_context(placement.config.context) <=
        placement.nodes[rank].info.gpu.memory);
  return slice.gpu_layers().size();
}

}  // namespace

TEST_CASE("a card that holds the model takes it all, and its host needs no memory for the weights") {
  Placement home = home_with_card(8);
  home.nodes[3].info.available_memory = 1'000'000'000;
  const Placement chosen = planned(home);
  CHECK(layers_on_card(chosen, 3) == 32);
  CHECK(chosen.partition().stages.size() == 1);
  // At most its 300 GB/s over 4.2 GB.
  const double decode = forecast(chosen.config, chosen.nodes, chosen.plan).decode;
  CHECK((decode > 50 && decode < 72));
}

TEST_CASE("a small card is filled and has the head, and the other nodes share the rest by rows") {
  const Placement chosen = planned(home_with_card(3));
  // A layer is 123 MB and 17 MB of cache, and the head about 0.3 GB.
  const size_t layers = layers_on_card(chosen, 3);
  CHECK((layers >= 17 && layers <= 19));
  const std::vector<Stage> stages = chosen.partition().stages;
  REQUIRE(stages.size() == 2);
  CHECK(stages[0].ranks == std::vector<size_t>{0, 1, 2});
  CHECK(stages[1].ranks == std::vector<size_t>{3});
}

TEST_CASE("a fast CPU beside the card takes the layers that do not fit") {
  const Placement chosen = planned(home_with_card(3, 8));
  CHECK(chosen.partition().layers_of(3).size() > 28);
  CHECK(chosen.partition().slices[3].gpu_layers().end == 32);
  CHECK(layers_on_card(chosen, 3) < 20);
}

TEST_CASE("of two cards, the faster is filled first and comes last") {
  Placement home = home_with_card(3);
  give_card(home.nodes[1], 3, 60);
  const Placement chosen = planned(home);
  CHECK(chosen.partition().stages.back().ranks == std::vector<size_t>{1});
  CHECK(layers_on_card(chosen, 1) >= 17);
  CHECK(layers_on_card(chosen, 1) + layers_on_card(chosen, 3) == 32);
}

TEST_CASE("the chosen context fits the card") {
  for (const double gigabytes : {2.0, 5.0, 6.0, 24.0}) {
    Placement one = placed({1});
    one.config.context = 0;
    one.nodes[0].info.available_memory = 32'000'000'000;
    give_card(one.nodes[0], gigabytes);
    const Placement chosen = planned(one);
    CHECK((layers_on_card(chosen, 0) == 32) == (gigabytes > 5));
    CHECK(chosen.config.context >= 8192);
    CHECK((chosen.config.context == 32768) == (gigabytes == 24));
  }
}

TEST_CASE("an integrated GPU's memory is its host's") {
  Placement one = placed({1});
  one.nodes[0].info.available_memory = 3'000'000'000;
  give_card(one.nodes[0], 8);
  CHECK_NOTHROW(planned(one));
  one.nodes[0].info.gpu.shares_host_memory = true;
  CHECK_THROWS_AS(planned(one), DoesNotFit);

  // 4.3 GB of weights and as much of cache fit, but not with a second copy of all that cache.
  one.nodes[0].info.available_memory = 11'000'000'000;
  one.config.context = 32768;
  const size_t layers = layers_on_card(planned(one), 0);
  CHECK((layers > 10 && layers < 20));
}

TEST_CASE("a card that is not used is warned of, with the reason") {
  const auto warning = [](const Placement& placement) { return warnings_for(placement).at(0); };
  CHECK(warning(planned(home_with_card(8), {.split = SplitMode::rows})).ends_with("leave out --split rows"));
  Placement one = placed({1});
  give_card(one.nodes[0], 0.2);
  CHECK(warning(planned(one)).find("too little for a layer") != std::string::npos);
}

TEST_CASE("a GPU's gain weighs a reply's token against four of a prompt") {
  NodeFacts node = placed({1}).nodes[0];
  give_card(node, 8, 3);
  CHECK(gain_of_gpu(node.speed, WeightType::q4_0) == doctest::Approx(3));
  // For each weight, 0.5625 / 10 + 4 / 100 ns against 0.5625 / 30 + 4 / 10.
  node.speed.gpu_prefill = 10e9;
  CHECK(gain_of_gpu(node.speed, WeightType::q4_0) == doctest::Approx(0.09625 / 0.41875));
}
