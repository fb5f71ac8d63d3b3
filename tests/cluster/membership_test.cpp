#include <doctest/doctest.h>

#include "engine/cluster/membership/blame.h"
#include "engine/cluster/membership/spares.h"
#include "engine/cluster/membership/steadiness.h"
#include "engine/cluster/stall_timer.h"

using namespace bramble;

namespace {

using RankPairs = std::vector<std::pair<size_t, size_t>>;

RankPairs blamed(const std::vector<Testimony>& testimonies) {
  return assign_blame(testimonies).ranks;
}

net::Clock::time_point second(int number) {
  return net::Clock::time_point(std::chrono::hours(1) + std::chrono::seconds(number));
}

}  // namespace

TEST_CASE("blame falls on the most direct cause, whatever the reports' words") {
  using enum Testimony::Kind;
  const Testimony lost_1{lost_peer, "lost worker 3", {1}};
  CHECK(blamed({lost_1, {lost_peer, "", {2}}, {vanished}, {}}) == RankPairs{{2, 2}});
  CHECK(blamed({lost_1, {vanished}, {gave_up}, {vanished}}) == RankPairs{{1, 1}, {3, 3}});
  CHECK(blamed({lost_1, {cannot_reach, "", {2}}, lost_1, {cannot_reach, "", {2}}}) ==
        RankPairs{{1, 2}, {3, 2}});
  CHECK(blamed({{cannot_reach, "", {2}}, {}, {cannot_reach, "", {0, 99}}}) == RankPairs{{2, 2}});
  // A link between 2 and 3 was reset, and 1 and the root only saw the others go.
  CHECK(blamed({lost_1, {lost_peer, "", {2}}, {lost_peer, "", {3}}, {lost_peer, "", {2}}}) ==
        RankPairs{{2, 3}});
  CHECK(blamed({lost_1, {}, {}}) == RankPairs{{1, 1}});
  CHECK(blamed({{bystander, "a malformed message"}, {}, {}}).empty());
}

TEST_CASE("a worker's first loss is free, and after a second it must stay up for twice as long") {
  const net::Address worker{"a"};
  Steadiness steadiness(std::chrono::seconds(5));
  const auto may_join = [&](std::optional<uint64_t> id, int time) {
    return !steadiness.record_probe(worker, id, second(time));
  };
  steadiness.record_loss(worker, second(0));
  CHECK(may_join(1, 7));
  steadiness.record_loss(worker, second(17));
  CHECK(!may_join(2, 20));
  CHECK(!may_join(2, 39));
  CHECK(!may_join(3, 41));  // it was restarted between two probes
  steadiness.record_probe(worker, std::nullopt, second(50));
  CHECK(!may_join(3, 62));
  CHECK(may_join(3, 82));
  SUBCASE("a long stay clears its name") {
    steadiness.record_loss(worker, second(300));
    CHECK(may_join(4, 301));
  }
  SUBCASE("it is let in if it is needed") {
    steadiness.record_loss(worker, second(83));
    CHECK(steadiness.waive());
    CHECK(may_join(4, 84));
    CHECK(!steadiness.waive());
  }
}

TEST_CASE("a spare is measured ever more rarely, and not before its rest is over") {
  Spares spares;
  const auto trials_between = [&](int first, int last) {
    size_t count = 0;
    for (int time = first; time < last; ++time) count += spares.begin_trial(7, second(time)) ? 1 : 0;
    return count;
  };
  spares.add(7, WeightType::q4_0, std::chrono::seconds(5), second(0));
  CHECK(trials_between(0, 31) == 6);
  trials_between(31, 7200);
  CHECK(trials_between(7200, 10800) == 12);
  spares.recall(7);
  CHECK(!spares.contains(7));
  CHECK(trials_between(10800, 10860) == 0);
  spares.add(7, WeightType::q4_0, std::chrono::seconds(20), second(10860));
  CHECK(trials_between(10860, 10880) == 0);
  CHECK(trials_between(10880, 10881) == 1);
}

TEST_CASE("work and waiting are signs of life, and a suspended process is no stall") {
  using std::chrono::seconds;
  net::Pulse pulse;
  StallTimer timer(pulse);
  const auto start = net::Clock::now();
  pulse.beat();
  CHECK(timer.look(start) == seconds(0));
  CHECK(timer.look(start + seconds(1)) == seconds(1));
  CHECK(timer.look(start + seconds(600)) == seconds(2));
  const uint64_t progress = pulse.progress();
  {
    const net::Pulse::Wait waiting(pulse);
    CHECK(timer.look(start + seconds(601)) == seconds(0));
  }
  CHECK(timer.look(start + seconds(602)) == seconds(1));
  CHECK(pulse.progress() == progress);
}
