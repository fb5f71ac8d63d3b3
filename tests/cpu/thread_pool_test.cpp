#include "engine/cpu/thread_pool.h"

#include <doctest/doctest.h>

#include <chrono>
#include <latch>
#include <set>
#include <stdexcept>

using namespace bramble;

TEST_CASE("every item runs exactly once, for any count and any threads") {
  for (const size_t threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads);
    size_t wrong = 0;
    for (size_t count = 0; count < 300; ++count) {
      std::vector<int> runs(count);
      pool.for_each(count, [&](size_t i) { ++runs.at(i); });
      pool.run(count, [&](size_t i) { runs.at(i) += 10; });
      wrong += count - static_cast<size_t>(std::ranges::count(runs, 11));
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("threads that fell asleep take part again") {
  ThreadPool pool(4);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::latch together(4);
  std::vector<std::thread::id> ids(4);
  pool.run(4, [&](size_t i) {
    ids[i] = std::this_thread::get_id();
    together.arrive_and_wait();
  });
  std::ranges::sort(ids);
  CHECK((std::ranges::adjacent_find(ids) == ids.end()));
}

TEST_CASE("a task's exception reaches the caller, and the pool goes on") {
  ThreadPool pool(3);
  const auto failing = [](size_t i) {
    if (i == 17) throw std::runtime_error("seventeen");
  };
  CHECK_THROWS_WITH(pool.run(40, failing), "seventeen");
  CHECK_NOTHROW(pool.run(17, failing));
}

TEST_CASE("only the threads in use take tasks, and the others come back when asked") {
  ThreadPool pool(4);
  for (const size_t threads : {2, 4, 1, 3, 4, 2}) {
    pool.use(threads);
    std::latch together(static_cast<ptrdiff_t>(threads));
    std::vector<std::thread::id> ids(200);
    pool.run(ids.size(), [&](size_t i) {
      ids[i] = std::this_thread::get_id();
      if (i < threads) together.arrive_and_wait();
      std::this_thread::yield();
    });
    CHECK(std::set(ids.begin(), ids.end()).size() == threads);
  }
}
