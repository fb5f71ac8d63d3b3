// The model has 4.22 GB of matrices and 128 KiB of KV cache a position; a rank needs 100 MB besides.
#include "engine/cluster/memory_budget.h"

#include <doctest/doctest.h>

#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

size_t context_for(const std::vector<NodeMemory>& nodes, size_t asked = 0) {
  ModelConfig config = llama_8b();
  config.context = asked;
  return fit_context(config, nodes);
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
