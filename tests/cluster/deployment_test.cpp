#include "engine/cluster/deployment.h"

#include <doctest/doctest.h>

#include <cstring>

#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/formats/synthetic.h"
#include "tests/cluster/worker_threads.h"

using namespace bramble;

namespace {

// Two KV heads for six query heads, so that neighbouring ranks both hold one; a head ends inside a strip.
ModelKeys small_keys(size_t layers) {
  ModelKeys keys;
  keys.architecture = "qwen3";
  keys.set_count("embedding_length", 96);
  keys.set_count("feed_forward_length", 160);
  keys.set_count("block_count", layers);
  keys.set_count("attention.head_count", 6);
  keys.set_count("attention.head_count_kv", 2);
  keys.set_count("attention.key_length", 48);
  keys.set_count("vocab_size", 200);
  keys.set_count("context_length", 1024);
  keys.set_number("attention.layer_norm_rms_epsilon", 1e-6);
  return keys;
}

ModelDescription small_model(size_t layers = 2) {
  return synthetic_model(small_keys(layers), WeightType::f16);
}

// One for each kind of state that cannot be cut.
std::vector<ModelDescription> forgetful_models() {
  ModelKeys delta_net = small_keys(2);
  delta_net.architecture = "qwen35";
  delta_net.set_count("attention.key_length", 32);
  delta_net.set_count("full_attention_interval", 2);
  delta_net.set_count("ssm.conv_kernel", 4);
  delta_net.set_count("ssm.group_count", 2);
  delta_net.set_count("ssm.state_size", 32);
  delta_net.set_count("ssm.time_step_rank", 4);
  delta_net.set_count("ssm.inner_size", 128);
  ModelKeys convolution = small_keys(2);
  convolution.architecture = "lfm2";
  convolution.set_list("attention.head_count_kv", ModelKeys::Type::count, {2, 0});
  convolution.set_count("shortconv.l_cache", 3);
  ModelKeys window = small_keys(3);
  window.architecture = "gemma4";
  window.set_count("attention.sliding_window", 20);
  window.set_count("attention.sliding_window_pattern", 2);
  window.set_count("attention.shared_kv_layers", 1);
  window.set_count("embedding_length_per_layer_input", 32);
  std::vector<ModelDescription> models;
  for (const ModelKeys& keys : {delta_net, convolution, window}) {
    models.push_back(synthetic_model(keys, WeightType::q8_0));
  }
  return models;
}

struct SmallCluster {
  explicit SmallCluster(size_t ranks, size_t context = 128, ModelDescription own_model = small_model(),
                        std::vector<uint32_t> stages = {})
      : model(std::move(own_model)),
        workers(ranks - 1, 1),
        group({.workers = workers.addresses, .threads = 1}),
        deployment(group, model, {.context = context, .stages = std::move(stages)}) {
    REQUIRE(deployment.bring_up());
  }

  const ModelDescription model;
  WorkerThreads workers;
  WorkerGroup group;
  Deployment deployment;
};

// The bits of the last one's logits, after the tokens `first` to `end` - 1. A draft asks for them all.
std::vector<uint32_t> run_tokens(Deployment& deployment, Token first, Token end, bool is_draft = false) {
  std::span<const float> logits;
  while (first < end) {
    std::vector<Token> tokens(std::min<size_t>(end - first, deployment.batch_size()));
    for (Token& token : tokens) token = first++ % 199;
    logits = deployment.evaluate(tokens, is_draft ? tokens.size() : 1, 0).last(deployment.vocab_size());
  }
  std::vector<uint32_t> bits(logits.size());
  std::memcpy(bits.data(), logits.data(), logits.size_bytes());
  return bits;
}

std::vector<std::byte> saved_from(Deployment& deployment, StateRun run) {
  std::vector<std::byte> bytes(deployment.saved_bytes(run));
  deployment.save(0, run, bytes);
  return bytes;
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
  run_tokens(deployment, 0, 35);
  CHECK_THROWS_AS(deployment.accept(30), std::invalid_argument);
  run_tokens(deployment, 35, 45, true);
  deployment.accept(5);
  deployment.nodes();  // a report comes between the step and the order that settles it
  CHECK(run_tokens(deployment, 40, 50) == expected);
  CHECK(deployment.resume(1, 0, 33) == 33);
  CHECK_THROWS_AS(deployment.accept(1), std::invalid_argument);
  deployment.select(1);
  CHECK(run_tokens(deployment, 33, 50) == expected);
}

TEST_CASE("saved state is the same for any plan, and another plan goes on from it with the same bits") {
  const StateRun first{{0, 7}}, second{{7, 40}};
  const auto save_on = [&](size_t ranks, const std::vector<uint32_t>& stages) {
    SmallCluster cluster(ranks, 128, small_model(), stages);
    run_tokens(cluster.deployment, 0, 45);
    return std::vector{saved_from(cluster.deployment, first), saved_from(cluster.deployment, second)};
  };
  const auto runs = save_on(3, {});
  CHECK(runs == save_on(1, {}));
  CHECK(runs == save_on(3, {1, 0, 1}));
  // Two layers of two heads, each with a key and a value.
  CHECK(runs[1].size() == 33 * 2 * 2 * 2 * 48 * sizeof(uint16_t));

  SmallCluster other(5, 200, small_model(), {0, 1, 0, 1, 1});
  Deployment& deployment = other.deployment;
  CHECK_THROWS_WITH(deployment.load(0, second, runs[1]), doctest::Contains("does not start where"));
  CHECK_THROWS_WITH(deployment.load(0, first, runs[1]), doctest::Contains("other layers or heads"));
  deployment.load(0, first, runs[0]);
  deployment.load(0, second, runs[1]);
  CHECK_THROWS_WITH(saved_from(deployment, {{0, 41}}), doctest::Contains("lacks the positions"));
  CHECK(run_tokens(deployment, 40, 50) == logits_of_one_node(0, 50));
}

TEST_CASE("state that cannot be cut is undone, resumed and moved with the same bits") {
  for (const ModelDescription& model : forgetful_models()) {
    INFO(model.keys.architecture);
    SmallCluster single(1, 700, model);
    const std::vector<uint32_t> expected = run_tokens(single.deployment, 0, 303);
    SmallCluster cluster(3, 700, model, {0, 1, 1});
    Deployment& deployment = cluster.deployment;
    run_tokens(deployment, 0, 290);
    run_tokens(deployment, 290, 306, true);
    deployment.accept(11);
    deployment.checkpoint(0);
    const StateRun run{{0, 301}, true};
    const std::vector<std::byte> saved = saved_from(deployment, run);
    CHECK(run_tokens(deployment, 301, 303, true) == expected);
    run_tokens(deployment, 303, 650);
    CHECK(saved_from(deployment, run) == saved);  // from the checkpoint
    CHECK_THROWS_WITH(saved_from(deployment, {{0, 302}, true}), doctest::Contains("cannot be saved"));
    for (const size_t sequence : {1, 0}) {
      CHECK(deployment.resume(sequence, 0, 302) == 301);
      deployment.select(sequence);
      CHECK(run_tokens(deployment, 301, 303) == expected);
    }
    single.deployment.resume(0, 0, 0);
    run_tokens(single.deployment, 1, 302);
    CHECK(run_tokens(single.deployment, 301, 303) != expected);
    single.deployment.resume(0, 0, 0);
    single.deployment.load(0, run, saved);
    CHECK(run_tokens(single.deployment, 301, 303) == expected);
  }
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
