#include "engine/cluster/planning/balancer.h"

#include <doctest/doctest.h>

#include <random>

#include "tests/cluster/placed.h"

using namespace bramble;

namespace {

// A cluster whose nodes take exactly the time that their shares and their true speeds say.
struct SimulatedCluster {
  explicit SimulatedCluster(Placement first) { start(std::move(first)); }

  void start(Placement next) {
    placement = std::move(next);
    totals.assign(placement.nodes.size(), {});
    balancer.start(placement, 2);
  }

  // Each is a second's work for a lone node of speed 1.
  void work(const std::vector<double>& speeds, size_t periods, double waiting = 0.05) {
    for (size_t period = 0; period < periods; ++period) {
      double longest = 0;
      for (size_t i = 0; i < totals.size(); ++i) {
        longest = std::max(longest, placement.partition().share_of(i) / speeds[i]);
      }
      for (size_t i = 0; i < totals.size(); ++i) {
        const double own = placement.partition().share_of(i) / speeds[i];
        totals[i] = totals[i] + StepTotals{own, longest - own + waiting, 0, 0, 100};
      }
      balancer.observe(totals);
    }
  }

  // Returns whether anything changed.
  bool adjust() {
    std::optional<Adjustment> change = balancer.adjust();
    if (!change) return false;
    if (change->spare == size_t{0}) {
      change->nodes[0].only_leads = true;
    } else if (change->spare) {
      change->nodes.erase(change->nodes.begin() + static_cast<ptrdiff_t>(*change->spare));
    }
    start(place(placement.config, change->nodes, by_rows, {}, 0));
    return true;
  }

  const DeploymentOptions by_rows{.split = SplitMode::rows};
  Balancer balancer{by_rows};
  Placement placement;
  std::vector<StepTotals> totals;
};

}  // namespace

TEST_CASE("shares follow a node that slows down, and come back") {
  SimulatedCluster cluster(placed({1, 1}));
  const size_t slow = 1;
  cluster.work({1, 0.4}, 10);
  CHECK(cluster.balancer.is_slow(slow));
  CHECK(!cluster.balancer.is_slow(0));
  REQUIRE(cluster.adjust());
  CHECK(cluster.placement.partition().share_of(slow) == doctest::Approx(0.4 / 1.4).epsilon(0.03));
  cluster.work({1, 0.4}, 100);
  CHECK(!cluster.adjust());
  CHECK(cluster.balancer.is_slow(slow));
  cluster.work({1, 1}, 30);
  REQUIRE(cluster.adjust());
  CHECK(cluster.placement.partition().share_of(slow) == 0.5);
  CHECK(!cluster.balancer.is_slow(slow));
}

TEST_CASE("a worker that only slows the others becomes a spare, if they can hold the model") {
  Placement placement = placed({1, 1, 1});
  SUBCASE("they can") {
    SimulatedCluster cluster(placement);
    cluster.work({1, 0.1, 1}, 2);
    REQUIRE(cluster.adjust());
    REQUIRE(cluster.placement.nodes.size() == 2);
    CHECK(cluster.placement.nodes[1].name == "node 2");
    CHECK(cluster.balancer.would_gain_by(placed({1, 1}).nodes[1]));
    CHECK(!cluster.balancer.would_gain_by(placed({1, 0.1}).nodes[1]));
    CHECK(!cluster.balancer.would_gain_by(placed({1, 1}, "50mbit,5ms").nodes[1]));
  }
  SUBCASE("they cannot") {
    for (NodeFacts& node : placement.nodes) node.info.available_memory = 2'300'000'000;
    SimulatedCluster cluster(placement);
    cluster.work({1, 0.1, 1}, 10);
    cluster.adjust();
    CHECK(cluster.placement.nodes.size() == 3);
    cluster.work({1, 0.1, 1}, 100);
    CHECK(!cluster.adjust());
  }
}

TEST_CASE("a worker for which the root mostly waits becomes a spare, though it computes quickly") {
  SimulatedCluster cluster(placed({1, 1}));
  cluster.work({1, 1}, 5, 2);
  REQUIRE(cluster.adjust());
  CHECK(cluster.placement.nodes.size() == 1);
}

TEST_CASE("a root that only slows the others gives up its share, until it is fast again") {
  SimulatedCluster cluster(placed({1, 1}));
  cluster.work({0.1, 1}, 2, 1);
  REQUIRE(cluster.adjust());
  REQUIRE(cluster.placement.nodes.size() == 2);
  CHECK(cluster.placement.partition().share_of(0) == 0);
  cluster.work({0.1, 1}, 100);
  CHECK(!cluster.adjust());
  CHECK(cluster.balancer.is_slow(0));
  CHECK(!cluster.balancer.would_gain_by(placed({0.05, 1}).nodes[0]));
  CHECK(cluster.balancer.would_gain_by(placed({1, 1}).nodes[0]));
}

TEST_CASE("noise and short disturbances change nothing") {
  SimulatedCluster cluster(placed({1, 1}));
  std::mt19937 random(1);
  std::uniform_real_distribution<double> speed(0.85, 1);
  for (size_t period = 0; period < 1000; ++period) {
    cluster.work({speed(random), period % 20 == 0 ? 0.25 : speed(random)}, 1);
    REQUIRE(!cluster.adjust());
  }
}

TEST_CASE("a node whose speed swings is followed ever more slowly") {
  SimulatedCluster cluster(placed({1, 1}));
  size_t changes = 0;
  for (size_t swing = 0; swing < 30; ++swing) {
    cluster.work({1, swing % 2 == 0 ? 0.4 : 1}, 20);
    changes += cluster.adjust() ? 1 : 0;
  }
  CHECK(changes > 0);
  CHECK(changes <= 4);
}

TEST_CASE("a stage that slows down gives up layers, and stages that keep their pace stay") {
  const DeploymentOptions options{.split = SplitMode::layers};
  const Placement pair = placed({1, 1});
  const Placement placement = place(pair.config, pair.nodes, options, {}, 0);
  const Forecast expected = forecast(placement.config, placement.nodes, placement.plan);
  Balancer balancer(options);
  balancer.start(placement, 2);
  std::vector<StepTotals> totals(2);
  const auto decode = [&](double pace_of_worker) {
    const double root = 10 * expected.ranks[0].decode,
                 worker = 10 * expected.ranks[1].decode / pace_of_worker;
    for (int period = 0; period < 20; ++period) {
      totals = {totals[0] + StepTotals{root, worker, 0, 0, 10, 10},
                totals[1] + StepTotals{worker, root, 0, 0, 10, 10}};
      balancer.observe(totals);
    }
    return balancer.adjust();
  };
  CHECK_FALSE(decode(1));
  const Adjustment change = decode(0.3).value();
  CHECK(balancer.is_slow(1));
  CHECK(place(pair.config, change.nodes, options, {}, 0).partition().layers_of(1) == Range{0, 7});
}
