#include "engine/generate/prefill_log.h"

#include <doctest/doctest.h>

namespace bramble {
namespace {

TEST_CASE("a slow prefill is logged every half minute, with the speed of the tokens that were not cached") {
  PrefillLog log;
  CHECK_FALSE(log.line_for({6000, 1000, 1290, 29}));
  CHECK(log.line_for({6000, 1000, 1400, 40}) ==
        "reading a prompt: 1400 of 6000 tokens (1000 cached) at 10.0/s, about 8 min left");
  CHECK_FALSE(log.line_for({6000, 1000, 1690, 69}));
  CHECK(log.line_for({6000, 1000, 5900, 70}) ==
        "reading a prompt: 5900 of 6000 tokens (1000 cached) at 70.0/s, about 1 min left");
  CHECK_FALSE(log.line_for({6000, 1000, 6000, 200}));
}

TEST_CASE("a prefill that has lost all it had computed has no speed to log") {
  CHECK_FALSE(PrefillLog().line_for({6000, 0, 0, 90}));
}

}  // namespace
}  // namespace bramble
