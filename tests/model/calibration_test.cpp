#include "engine/model/calibration.h"

#include <doctest/doctest.h>

using namespace bramble;

namespace {

size_t best_of(std::initializer_list<ThreadTrial> trials) {
  return best_thread_count(trials);
}

}  // namespace

TEST_CASE("fewer threads are chosen only when clearly faster") {
  // Seconds for a gigabyte on a machine that reads like a Raspberry Pi 5.
  CHECK(best_of({{4, 1 / 10.7}, {3, 1 / 11.6}, {2, 1 / 12.9}, {1, 1 / 9.0}}) == 2);
  CHECK(best_of({{4, 1.00}, {3, 0.97}, {2, 0.96}, {1, 2}}) == 4);
  CHECK(best_of({{1, 5}}) == 1);
}
