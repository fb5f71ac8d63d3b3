#include "engine/cluster/deployment.h"

#include <doctest/doctest.h>

#include <cstring>
#include <numeric>

#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/formats/synthetic.h"
#include "tests/cluster/worker_threads.h"

using namespace bramble;

namespace {

// Two KV heads for six query heads, so that neighbouring ranks both hold one; a head ends inside a strip.
ModelDescription small_model(size_t layers = 2) {
  ModelKeys keys;
  keys.architecture = "qwen3";
  keys.set_count("embedding_length", 96);
  keys.set_count("feed_forward_length", 160);
  keys.set_count("block_count", layers);
  keys.set_count("attention.head_count", 6);
  keys.set_count("attention.head_count_kv", 2);
  keys.set_count("attention.key_length", 48);
  keys.set_count("vocab_size", 200);
  keys.set_count("context_length", 256);
  keys.set_number("attention.layer_norm_rms_epsilon", 1e-6);
  return synthetic_model(keys, WeightType::f16);
}

struct SmallCluster {
  explicit SmallCluster(size_t ranks, size_t context = 128)
      : workers(ranks - 1, 1),
        group({.workers = workers.addresses, .threads = 1}),
        deployment(group, model, {.context = context}) {
    REQUIRE(deployment.bring_up());
  }

  const ModelDescription model = small_model();
  WorkerThreads workers;
  WorkerGroup group;
  Deployment deployment;
};

// The bits of the last one's logits, after the tokens `first` to `end` - 1.
std::vector<uint32_t> run_tokens(Deployment& deployment, Token first, Token end) {
  std::vector<Token> tokens(end - first);
  std::iota(tokens.begin(), tokens.end(), first);
  const std::span<const float> logits = deployment.evaluate(tokens, 1, 0);
  std::vector<uint32_t> bits(logits.size());
  std::memcpy(bits.data(), logits.data(), logits.size_bytes());
  return bits;
}

std::vector<uint32_t> logits_of_one_node(Token first, Token end) {
  SmallCluster cluster(1);
  return run_tokens(cluster.deployment, first, end);
}

}  // namespace

TEST_CASE("accepting a part of a step, or resuming, is as if the rest had never run") {
  const std::vector<uint32_t> expected = logits_of_one_node(0, 50);
  REQUIRE(expected != logits_of_one_node(1, 50));
  SmallCluster cluster(3);
  Deployment& deployment = cluster.deployment;
  run_tokens(deployment, 0, 45);
  deployment.accept(40);
  deployment.nodes();  // a report comes between the step and the order that settles it
  CHECK(run_tokens(deployment, 40, 50) == expected);
  CHECK(deployment.resume(1, 0, 33) == 33);
  CHECK_THROWS_AS(deployment.accept(1), std::invalid_argument);
  deployment.select(1);
  CHECK(run_tokens(deployment, 33, 50) == expected);
}

TEST_CASE("saved state is the same for any plan, and another plan goes on from it with the same bits") {
  const auto save_on = [](size_t ranks) {
    SmallCluster cluster(ranks);
    run_tokens(cluster.deployment, 0, 45);
    return std::vector{cluster.deployment.save({0, 7}), cluster.deployment.save({7, 40})};
  };
  const std::vector<SavedState> runs = save_on(3);
  CHECK(runs == save_on(1));
  CHECK(runs[1].heads.at(1).at(1).size() == 33 * 2 * 48 * sizeof(uint16_t));

  SmallCluster other(5, 200);
  Deployment& deployment = other.deployment;
  CHECK_THROWS_WITH(deployment.load(runs[1]), doctest::Contains("does not start where"));
  SavedState cut = runs[0];
  cut.heads[1][0].pop_back();
  CHECK_THROWS_WITH(deployment.load(cut), doctest::Contains("other layers or heads"));
  for (const SavedState& run : runs) deployment.load(run);
  CHECK_THROWS_WITH(deployment.save({0, 41}), doctest::Contains("lacks the positions"));
  CHECK(run_tokens(deployment, 40, 50) == logits_of_one_node(0, 50));
}

TEST_CASE("two models take turns on one group of workers") {
  SmallCluster cluster(2);
  const std::vector<uint32_t> expected = run_tokens(cluster.deployment, 0, 9);
  const ModelDescription deeper = small_model(3);
  Deployment second(cluster.group, deeper, {.context = 64});
  REQUIRE(second.bring_up());
  CHECK_FALSE(cluster.deployment.status().is_up);
  CHECK_THROWS_AS(run_tokens(cluster.deployment, 0, 9), ModelUnavailable);
  CHECK(run_tokens(second, 0, 9) != expected);
  CHECK(second.nodes().size() == 2);
  ModelDescription huge = small_model();
  huge.spec.layers[0].feed_forward = huge.spec.layers[1].feed_forward = ExpertsSpec{1 << 18, 1024, 1};
  CHECK_THROWS_AS(Deployment(cluster.group, huge, {.shares = {1, 1}}).bring_up(), DoesNotFit);
  REQUIRE(cluster.deployment.bring_up());
  CHECK(run_tokens(cluster.deployment, 0, 9) == expected);
}
