#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>

#include "engine/cluster/membership/quarantine.h"
#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/placement.h"
#include "engine/cluster/planning/plan_memory.h"
#include "tests/cluster/placed.h"

using namespace bramble;

namespace {

// Of the 8B model's matrices, in Q4_0.
constexpr double weight_bytes = 4.2215e9;

double decode_speed(const Placement& placement) {
  return forecast(placement.config, placement.nodes, placement.plan).decode;
}

bool warns(const Placement& placement, const char* text) {
  return std::ranges::any_of(warnings_for(placement),
                             [&](const std::string& line) { return line.find(text) != std::string::npos; });
}

}  // namespace

TEST_CASE("shares follow speed, less a tenth for slower nodes, and nearly equal nodes get equal ones") {
  CHECK(placed({1, 0.5, 0.25}).plan.shares == Shares{1000, 450, 225});
  CHECK(placed({0.95, 1, 0.9}).plan.shares == Shares{1000, 1000, 1000});
}

TEST_CASE("one node decodes at its bandwidth, and more nodes lose only to the network") {
  CHECK(decode_speed(placed({1})) == doctest::Approx(10e9 / weight_bytes).epsilon(0.001));
  const double four = decode_speed(placed({1, 1, 1, 1}));
  CHECK(four < 40e9 / weight_bytes);
  // No worse than with each of 131 waits unhidden: a delay, sending 3 x 2 kB and the calls.
  CHECK(four > 1 / (weight_bytes / 40e9 + 131 * 250e-6));
  CHECK(decode_speed(placed({1, 1, 1, 1}, "1gbit,2ms")) < 1 / (131 * 1.9e-3));
}

TEST_CASE("what will hurt is named") {
  Placement placement = placed({1, 1});
  CHECK(warnings_for(placement).empty());
  placement.nodes[1].info.health = {500'000'000, "powersave", true, true, "eth0"};
  for (const char* text : {"node 1 has 500 MB in swap", "powersave CPU governor", "too little power",
                           "throttled", "ethtool --set-eee eth0 eee off"}) {
    CHECK(warns(placement, text));
  }
  CHECK(warns(placed({1, 1}, "100mbit,125us"), "the link to node 1 is slow (100mbit,125us)"));
  placement = placed({20, 1});
  CHECK(warns(placement, "node 1 adds nothing"));
  placement.nodes[0].info.available_memory = 4'000'000'000;
  CHECK_FALSE(warns(placement, "adds nothing"));
}

TEST_CASE("shares stay as they were until a speed really changes") {
  const auto folder = std::filesystem::temp_directory_path() / ("bramble-shares-" + std::to_string(getpid()));
  const Placement placement = placed({1, 1});
  const auto steady = [&](const Shares& measured) {
    return PlanMemory(folder, placement.config, placement.nodes)
        .steady_shares(PlanMemory::Record::shares_of_rows, measured);
  };
  CHECK(steady({1000, 500}) == Shares{1000, 500});
  CHECK(steady({1000, 560}) == Shares{1000, 500});
  CHECK(steady({1000, 900}) == Shares{1000, 900});
  CHECK(steady({950, 1000}) == Shares{1000, 900});
  for (const char* damage : {"", "0 0", "1000", "1000 x", "1000 0"}) {
    std::ofstream(std::filesystem::directory_iterator(folder / "shares" / "v1")->path()) << damage;
    CHECK(steady({700, 1000}) == Shares{700, 1000});
  }
  std::filesystem::remove_all(folder);
}

TEST_CASE("nodes without a share do not decide whether shares are near") {
  CHECK(are_near({0, 1000, 500}, {0, 1000, 560}));
  CHECK_FALSE(are_near({0, 1000, 500}, {0, 1000, 900}));
  CHECK_FALSE(are_near({0, 1000, 500}, {1, 1000, 500}));
}

TEST_CASE("of workers that cannot reach each other, as few as will do are left out, for longer each time") {
  using std::chrono::seconds;
  const net::Address a{"a"}, b{"b"}, c{"c"};
  const auto start = net::Clock::now();
  Quarantine quarantine(seconds(10));
  using Workers = std::map<net::Address, std::string>;
  quarantine.add(a, b, "a to b", start);
  CHECK(quarantine.left_out(start) == Workers{{b, "a to b"}});
  quarantine.add(a, c, "a to c", start);
  CHECK(quarantine.left_out(start) == Workers{{a, "a to b"}});
  CHECK(quarantine.left_out(start + seconds(10)).empty());
  quarantine.add(a, c, "again", start + seconds(10));
  CHECK(quarantine.left_out(start + seconds(29)) == Workers{{c, "again"}});
}
