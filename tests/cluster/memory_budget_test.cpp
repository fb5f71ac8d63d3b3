// The model has 4.22 GB of matrices and 128 KiB of KV cache a position; a rank needs 100 MB besides.
#include "engine/cluster/planning/memory_budget.h"

#include <doctest/doctest.h>

#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

struct NodeMemory {
  std::string name;
  std::string machine;
  uint64_t available;
  uint64_t held = 0;
};

std::vector<NodeFacts> facts_of(const std::vector<NodeMemory>& nodes) {
  std::vector<NodeFacts> facts;
  facts.reserve(nodes.size());
  for (const auto& [name, machine, available, held] : nodes) {
    facts.push_back({name, {.machine = machine, .available_memory = available, .held_memory = held}});
  }
  return facts;
}

size_t context_for(const std::vector<NodeMemory>& nodes, size_t asked = 0, size_t preferred = 0) {
  ModelConfig config = llama_8b();
  config.context = asked;
  return fit_context(config, facts_of(nodes), {Shares(nodes.size(), 1)}, preferred);
}

}  // namespace

TEST_CASE(
    "the default context is capped, and shrinks to three quarters of the tightest machine's spare memory") {
  CHECK(context_for({{"root", "a", 64'000'000'000}}) == 32768);
  CHECK(context_for({{"root", "a", 5'000'000'000}}) == 3840);
  CHECK(context_for({{"root", "a", 64'000'000'000}, {"worker", "b", 2'500'000'000}}) == 3072);
}

TEST_CASE("ranks on one machine share its memory") {
  CHECK_NOTHROW(context_for({{"root", "a", 3'000'000'000}, {"worker", "b", 3'000'000'000}}));
  CHECK_THROWS_AS(context_for({{"root", "a", 3'000'000'000}, {"worker", "a", 3'000'000'000}}), DoesNotFit);
}

TEST_CASE("a refusal gives the node, the amounts and the remedies") {
  CHECK_THROWS_WITH(
      context_for({{"root", "a", 8'000'000'000}, {"worker pi2", "b", 900'000'000}}),
      doctest::Contains("worker pi2 needs 2.2 GB (2.1 GB of weights, 34 MB for a context of 512 tokens, "
                        "100 MB to work in) and has 900 MB available. Add --workers"));
  CHECK_THROWS_WITH(context_for({{"root", "a", 5'000'000'000}}, 131072),
                    doctest::Contains("Set --max-seq-len to 5177 or less"));
}

TEST_CASE("weights that a node already holds count as available, and an earlier context is kept if it fits") {
  CHECK(context_for({{"root", "a", 1'000'000'000, 4'000'000'000}}) == 3840);
  CHECK(context_for({{"root", "a", 5'000'000'000}}, 0, 4608) == 4608);
  CHECK(context_for({{"root", "a", 5'000'000'000}}, 0, 32768) == 5120);
}

TEST_CASE("what a draft model will take is not available") {
  std::vector<NodeFacts> nodes = facts_of({{"root", "a", 7'000'000'000}});
  nodes[0].draft_bytes = 2'000'000'000;
  CHECK(fit_context(llama_8b(), nodes, {{1}}) == context_for({{"root", "a", 5'000'000'000}}));
  nodes[0].draft_bytes = 6'000'000'000;
  CHECK_THROWS_WITH(fit_context(llama_8b(), nodes, {{1}}),
                    doctest::Contains("1.0 GB available beside the draft model"));
}

TEST_CASE("work moves off a machine that lacks the memory for its share") {
  const ModelConfig config = llama_8b();
  const std::vector<NodeFacts> nodes =
      facts_of({{"root", "a", 8'000'000'000}, {"worker", "b", 1'000'000'000}});
  const Shares shares = within_memory(config, nodes, {{1000, 1000}}).shares;
  CHECK(fit_context(config, nodes, {shares}, 4096) >= 4096);
  // 900 MB are 19% of the 4.76 GB that the weights and 4,096 positions take.
  CHECK(shares[1] / static_cast<double>(shares[0] + shares[1]) == doctest::Approx(0.18).epsilon(0.015));
  CHECK(within_memory(config, facts_of({{"root", "a", 2'000'000'000}, {"worker", "b", 1'000'000'000}}),
                      {{9, 5}})
            .shares == Shares{9, 5});
}

TEST_CASE("other models may keep three quarters of what a machine has left, shared among its ranks") {
  ModelConfig config = llama_8b();
  config.context = 1024;
  const auto nodes =
      facts_of({{"root", "a", 9'000'000'000}, {"worker", "a", 9'000'000'000}, {"small", "b", 1}});
  const std::vector<uint64_t> rooms = idle_rooms(config, nodes, {{1, 1, 2}});
  const double left = 9e9 - 4.22e9 / 2 - 2 * 100e6 - 1024 * 131072.0 / 2;
  CHECK(static_cast<double>(rooms[0]) == doctest::Approx(left * 0.75 / 2).epsilon(0.01));
  CHECK((rooms[1] == rooms[0] && rooms[2] == 0));
}
